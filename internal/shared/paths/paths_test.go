package paths

import "testing"

func TestWithDrive(t *testing.T) {
	for inside, want := range map[string]string{"/c/proj/x": "C:/proj/x", "/tmp/../d": "D:/", "/tmp/x": "/tmp/x", "/": "/"} {
		if got := withDrive(inside); got != want {
			t.Errorf("%s: got %s, want %s", inside, got, want)
		}
	}
}
