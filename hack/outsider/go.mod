module example.com/outsider

go 1.26.8

require iflow v0.0.0

replace iflow => ../..
