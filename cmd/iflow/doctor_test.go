//go:build unix

package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestDoctorTellsARefusedKeyFromABadEndpoint(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]string{
		http.StatusUnauthorized: `^ok +endpoint .*\nfailed +key .*\n +hint: .*IFLOW_API_KEY`,
		http.StatusNotFound:     `^failed +endpoint .*\n +hint: .*IFLOW_BASE_URL.*\nskipped +key`,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.Header.Get("Authorization"), status)
		}))
		defer server.Close()
		w := newWorld(t, local)
		w.setenv("IFLOW_BASE_URL="+server.URL, "IFLOW_API_KEY="+testKey, "IFLOW_MODEL_NAME=any")
		w.run("doctor").exits(1).prints(want).never(testKey)
	}
}
