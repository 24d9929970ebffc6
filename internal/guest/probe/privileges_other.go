//go:build !linux

package probe

// privileges is not asked for on other systems.
func privileges() string { return "they cannot be read on this system" }
