package state

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRecordsCarryTheirVersion(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "record.json")
	if err := Save(path, 2, []string{"a"}); err != nil {
		t.Fatal(err)
	}
	if got, err := Load[[]string](path, 2); err != nil || len(got) != 1 {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Load[[]string](path, 1); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("a later format: got %v", err)
	}
	if err := os.WriteFile(path, []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load[[]string](path, 2); err == nil || !strings.Contains(err.Error(), "is damaged") {
		t.Errorf("a damaged record: got %v", err)
	}
}
