// Command catalogue writes the table of context sizes and prices that iflow embeds,
// from a checkout of https://github.com/charmbracelet/catwalk:
//
//	go run ./hack/catalogue CHECKOUT VERSION > internal/host/model/catalogue.txt
//
// Catwalk's own package would decode all of its 0.8 MB at each start.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

type provider struct {
	ID       string `json:"id"`
	Endpoint string `json:"api_endpoint"`
	Models   []struct {
		ID      string  `json:"id"`
		Context int     `json:"context_window"`
		Output  int     `json:"default_max_tokens"`
		In      float64 `json:"cost_per_1m_in"`
		Out     float64 `json:"cost_per_1m_out"`
		// Providers' entries differ on which of these is for reading the cache.
		CachedA float64 `json:"cost_per_1m_in_cached"`
		CachedB float64 `json:"cost_per_1m_out_cached"`
	} `json:"models"`
}

// makers serve their own models, so their figures also stand for an unknown gateway.
var makers = []string{"openai", "anthropic", "gemini", "deepseek", "xai", "moonshot", "zhipu", "minimax"}

// hosts are those that catwalk leaves to a variable.
var hosts = map[string]string{"openai": "api.openai.com", "anthropic": "api.anthropic.com", "gemini": "generativelanguage.googleapis.com"}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: catalogue CHECKOUT VERSION")
	}
	providers, err := read(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	licence, err := os.ReadFile(filepath.Join(os.Args[1], "LICENSE"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("# Made by hack/catalogue from the data of Catwalk %s, https://github.com/charmbracelet/catwalk.\n", os.Args[2])
	fmt.Println("# Under each [host]: model, context, longest reply, and dollars for a million tokens in, out, read from the cache and written to it.\n#")
	for line := range strings.Lines(string(licence)) {
		fmt.Println(strings.TrimSpace("# " + line))
	}
	written := map[string]bool{}
	for _, ofMakers := range []bool{true, false} {
		fmt.Println(map[bool]string{true: "\n# Makers", false: "\n# Resellers"}[ofMakers])
		for _, p := range providers {
			if host := p.host(); slices.Contains(makers, p.ID) == ofMakers && host != "" && !written[host] {
				written[host] = true
				p.write(host)
			}
		}
	}
}

func read(checkout string) ([]provider, error) {
	files, _ := filepath.Glob(filepath.Join(checkout, "internal/providers/configs/*.json")) // the pattern is valid
	if files == nil {
		return nil, fmt.Errorf("%s is not a checkout of catwalk", checkout)
	}
	providers := make([]provider, len(files))
	for i, file := range files {
		data, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(data, &providers[i])
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
	}
	return providers, nil
}

func (p provider) host() string {
	u, err := url.Parse(p.Endpoint)
	if err != nil {
		return ""
	}
	return cmp.Or(hosts[p.ID], u.Hostname())
}

// dated matches the end of a snapshot's name, without which it is known too.
var dated = regexp.MustCompile(`-\d{8}$`)

func (p provider) write(host string) {
	fmt.Printf("[%s]\n", host)
	for _, m := range p.Models {
		if strings.Contains(m.ID, " ") || m.Context <= 0 {
			continue
		}
		// Reading costs less than fresh input, and writing at most twice as much.
		var read, write float64
		for _, price := range []float64{m.CachedA, m.CachedB} {
			if price < m.In {
				read = max(read, price)
			} else if price <= 2*m.In && price != m.Out {
				write = price
			}
		}
		prices := fmt.Sprintf(" %.6g %.6g %.6g %.6g", m.In, m.Out, read, write)
		if m.In <= 0 && !strings.HasSuffix(m.ID, "free") {
			prices = "" // a subscription, or not known
		}
		for _, name := range slices.Compact([]string{m.ID, dated.ReplaceAllString(m.ID, "")}) {
			fmt.Printf("%s %d %d%s\n", name, m.Context, m.Output, prices)
		}
	}
}
