package limits

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/template"
	"time"
)

// figures returns the functions of the template. Each takes the name of a constant or a tag.
func (s *source) figures() template.FuncMap {
	as := func(write func(float64) string) func(string) (string, error) {
		return func(ref string) (string, error) {
			n, err := s.number(ref)
			return write(n), err
		}
	}
	return template.FuncMap{
		"count":     as(count),
		"size":      as(size),
		"megabytes": as(func(n float64) string { return size(n * (1 << 20)) }),
		"time":      as(duration),
		"millis":    as(func(n float64) string { return duration(n * float64(time.Millisecond)) }),
		"percent":   as(percent),
		"oneIn":     as(func(n float64) string { return percent(1 / n) }),
		// setting writes the key of a field of the settings, without its aliases.
		"setting": func(field string) (string, error) {
			keys, err := s.tag(field + ":key")
			key, _, _ := strings.Cut(keys, ",")
			return "`" + key + "`", err
		},
	}
}

// count groups the digits. A negative number is how a setting says that there is no limit.
func count(n float64) string {
	if n < 0 {
		return "None"
	}
	digits := strconv.FormatFloat(n, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func percent(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) }

type unit struct {
	name string
	size float64
}

func size(n float64) string {
	return inUnits(n, unit{"bytes", 1}, unit{"KiB", 1 << 10}, unit{"MiB", 1 << 20}, unit{"GiB", 1 << 30})
}

func duration(n float64) string {
	return inUnits(n, unit{"ns", 1}, unit{"ms", float64(time.Millisecond)}, unit{"s", float64(time.Second)},
		unit{"min", float64(time.Minute)}, unit{"h", float64(time.Hour)})
}

// inUnits takes the last of the units that needs no rounding.
func inUnits(n float64, units ...unit) (text string) {
	for _, u := range units {
		if math.Mod(n, u.size) == 0 {
			text = count(n/u.size) + " " + u.name
		}
	}
	return text
}
