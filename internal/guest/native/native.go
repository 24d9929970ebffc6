// Package native builds a sandbox from Linux's own parts: namespaces, a new root,
// Landlock and seccomp.
//
// A Go program cannot run code between fork and exec, so iflow starts itself in
// the new namespaces with [Attr]. That process, in [Build], reads an OCI spec,
// sets everything up, gives up its privileges and executes the guest.
package native

import (
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"iflow/internal/shared/hint"
)

// mirror is a kind of mount of our own: a read-only view of whatever the
// pattern in Source matches where the builder runs. A symlink stays a symlink.
const mirror = "mirror"

// link is another: the symlink at Source, without what it leads to.
const link = "link"

// Link returns the mount that shows one of the host's symlinks.
func Link(path string) specs.Mount {
	return specs.Mount{Type: link, Source: path, Destination: path, Options: []string{"ro"}}
}

// SystemTrees hold the programs and libraries that are installed for everyone.
var SystemTrees = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"}

// systemFiles are what those programs need besides. The rest of /etc is left
// out, since a sandbox that root starts would own it, password hashes and all.
var systemFiles = []string{
	"/etc/alternatives", "/etc/ld.so.*", "/etc/ld-musl-*", "/etc/os-release", "/etc/debian_version", "/etc/localtime",
	"/etc/mime.types", "/etc/protocols", "/etc/services", "/etc/magic", "/etc/terminfo", "/etc/fonts", "/etc/locale.alias",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
	"/etc/pki/ca-trust", "/etc/pki/java", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf",
	"/etc/java*", "/etc/maven/m2.conf", "/etc/maven/logging", "/etc/perl", "/etc/php*", "/etc/python*", "/etc/R", "/etc/texmf",
	"/etc/timezone", "/etc/shells", "/etc/inputrc", "/etc/lsb-release", "/etc/papersize", "/etc/libpaper.d", "/etc/xml", "/etc/sgml",
	"/etc/chromium.d", "/etc/chromium/master_preferences", "/etc/firefox*/syspref.js", "/etc/firefox-esr/firefox-esr.js",
	"/etc/gtk-*", "/etc/glvnd", "/etc/vulkan", "/etc/ImageMagick*", "/etc/ghostscript", "/etc/groff", "/etc/libreoffice", "/etc/matplotlibrc",
	"/etc/gdb", "/etc/clang", "/etc/mono", "/etc/groovy", "/etc/ocamlfind.conf", "/etc/postgresql-common/user_clusters",
	"/etc/static/ssl", "/sys/devices/system/cpu",
}

// System returns the mounts that show the system's programs.
func System() (mounts []specs.Mount) {
	for _, pattern := range slices.Concat(SystemTrees, systemFiles) {
		mounts = append(mounts, specs.Mount{Type: mirror, Source: pattern, Destination: pattern, Options: []string{"ro"}})
	}
	return mounts
}

// Refused explains an error that shows that namespaces are not allowed. It does not
// wrap it, since the ENOSPC of a limit on namespaces would pass for a full disk.
func Refused(err error) error {
	return hint.Errorf("this system does not let you use namespaces (%s)", err.Error()).
		Try("on Ubuntu 24.04 and later, install the .deb, or give iflow and its guest an AppArmor profile that allows userns, as docs/sandbox.md shows; elsewhere, set the sysctl user.max_user_namespaces above 0; in an LXD container, set security.nesting=true; or use docker or podman")
}
