package images

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// copySelf copies the running program. A plain "go install" links it against the
// host's C library, which an image may lack, so that goes along with its loader.
func copySelf(self, dir string) error {
	if err := copyProgram(self, filepath.Join(dir, guestProgram)); err != nil {
		return err
	}
	loader, err := interpreter(self)
	if err != nil || loader == "" {
		return err
	}
	if err := copyProgram(loader, filepath.Join(dir, guestLoader)); err != nil {
		return err
	}

	// The loader has found the libraries once already, for this very process.
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(maps)) {
		if _, file, named := strings.Cut(strings.TrimSpace(line), " /"); named && strings.Contains(line, " r-xp ") {
			if name := soname("/" + file); name != "" {
				if err := copyProgram("/"+file, filepath.Join(dir, name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// interpreter returns the loader that a program needs, or nothing if it is static.
func interpreter(program string) (string, error) {
	file, err := elf.Open(program)
	if err != nil {
		return "", err
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			return string(bytes.TrimRight(name, "\x00")), err
		}
	}
	return "", nil
}

// soname returns the name by which a library is asked for, or nothing if the
// file is no library.
func soname(library string) string {
	file, err := elf.Open(library)
	if err != nil {
		return ""
	}
	defer file.Close()
	if names, _ := file.DynString(elf.DT_SONAME); len(names) > 0 {
		return filepath.Base(names[0])
	}
	return ""
}
