package remotes

import (
	"errors"
	"net/url"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"

	"iflow/internal/shared/lazy"
)

// address is where a remote is. One of web and ssh is set.
type address struct {
	// raw is what git is given. It may hold a credential.
	raw string
	web *url.URL
	ssh *sshAddress
}

// sshAddress has no part that ssh could take for an option, or a shell for more than text.
type sshAddress struct {
	// user and port may be empty, and host may be an alias.
	user, host, port string
	// path is as the server's git is given it.
	path string
}

// These take less than git does, so that there is one way to read what they take.
const (
	userPart = `(?:(?P<user>\w[\w.+-]*)@)?`
	hostPart = `(?P<host>\w[\w.-]*|\[[0-9A-Fa-f]*:[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*\])`
)

var (
	sshURL  = lazy.Regexp(`^(?:ssh|git\+ssh|ssh\+git)://` + userPart + hostPart + `(?::(?P<port>\d{1,5}))?(?P<path>/.+)$`)
	scpLike = lazy.Regexp(`^` + userPart + hostPart + `(?P<port>):(?P<path>/?[^:/].*)$`)
	webHost = lazy.Regexp(`^` + hostPart + `(?::\d{1,5})?$`)
)

var (
	errOtherKind = errors.New("it is not an HTTPS or ssh address")
	errOddPath   = errors.New("its path has characters that a server could misread")
)

// parseAddress does not quote the text in its errors.
func parseAddress(raw string) (address, error) {
	if strings.HasPrefix(raw, "https://") || strings.HasPrefix(raw, "http://") {
		web, err := url.Parse(raw)
		if err != nil || !webHost().MatchString(web.Host) || strings.ContainsAny(raw, `?#\`) || strings.Count(raw, "@") > 1 || !printable(raw) {
			return address{}, errOtherKind
		}
		if !plainPath(web.Path) || strings.Contains(web.Path, "%") || strings.Count(web.Path, "/") != strings.Count(web.EscapedPath(), "/") {
			return address{}, errOddPath
		}
		return address{raw: raw, web: web}, nil
	}
	found := sshURL().FindStringSubmatch(raw)
	if found != nil {
		found[4], _ = url.PathUnescape(found[4]) // it is empty after an error
		if strings.HasPrefix(found[4], "/~") {
			found[4] = found[4][1:]
		}
	} else if found = scpLike().FindStringSubmatch(raw); found == nil || runtime.GOOS == "windows" && raw[1] == ':' {
		return address{}, errOtherKind
	}
	ssh := &sshAddress{user: found[1], host: strings.Trim(found[2], "[]"), port: found[3], path: found[4]}
	if ssh.path == "" || ssh.path[0] == '-' || !plainPath(ssh.path) {
		return address{}, errOddPath
	}
	return address{raw: raw, ssh: ssh}, nil
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) })
}

// plainPath reports whether a path leads where it seems to.
func plainPath(path string) bool {
	return printable(path) && !strings.ContainsAny(path, "'\"`$;![]\\") && !strings.Contains(path+"/", "/../") && !strings.Contains(path+"/", "/./")
}

// String leaves out the user of a web address, which may be a token.
func (a address) String() string {
	if a.web == nil {
		return a.raw
	}
	return a.public().String()
}

// public returns a web address without its user or a final slash.
func (a address) public() *url.URL {
	return &url.URL{Scheme: a.web.Scheme, Host: a.web.Host, Path: strings.TrimRight(a.web.Path, "/")}
}
