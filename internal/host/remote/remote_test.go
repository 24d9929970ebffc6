package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhatAClusterAddsToAPod(t *testing.T) {
	asked, _ := json.Marshal(Cluster{}.Pod("name", "image", 1, 1, []string{"/tmp"}))
	for want, change := range map[string][2]string{
		"":                      {`"labels":{`, `"labels":{"team":"a",`},
		"another container":     {`"containers":[`, `"containers":[{"name":"proxy"},`},
		"the node's network":    {`"spec":{`, `"spec":{"hostNetwork":true,`},
		"may hold a credential": {`"volumes":[`, `"volumes":[{"name":"token","projected":{}},`},
		"has failed: Evicted":   {`"spec":{`, `"status":{"phase":"Failed","reason":"Evicted"},"spec":{`},
	} {
		var admitted Pod
		if err := json.Unmarshal(bytes.Replace(asked, []byte(change[0]), []byte(change[1]), 1), &admitted); err != nil {
			t.Fatal(err)
		}
		if err := admitted.failure(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestDeliver(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "arm64"), []byte("program"), 0o600); err != nil {
		t.Fatal(err)
	}
	deliver := func(said string) (sent, unread string, err error) {
		from, to := strings.NewReader(said), new(strings.Builder)
		err = Deliver(t.Context(), struct {
			io.Reader
			io.Writer
		}{from, to}, func(_ context.Context, arch string) (string, error) { return filepath.Join(dir, arch), nil })
		return to.String(), said[len(said)-from.Len():], err
	}
	if sent, unread, err := deliver("aarch64\nready\nthe link"); sent != "7\nprogram" || unread != "the link" || err != nil {
		t.Errorf("got %q, %q, %v", sent, unread, err)
	}
	if _, _, err := deliver("aarch64\n"); !errors.Is(err, ErrGone) {
		t.Errorf("got %v", err)
	}
	if sent, _, err := deliver("../arm64\nready\n"); sent != "" || err == nil {
		t.Errorf("got %q, %v", sent, err)
	}
}
