package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"iflow/internal/shared/link"
)

func TestPatterns(t *testing.T) {
	for _, test := range []struct{ allow, dial, want string }{
		{"other.test", "a.test:443", "--allow-host a.test"},
		{"a.test", "a.test:443", "ok"},
		{"a.test", "a.test:22", "ok"},
		{" A.Test. ", "a.TEST.:443", "ok"},
		{"a.test:443", "a.test:22", "--allow-host a.test:22"},
		{"a.test", "b.a.test:443", "--allow-host b.a.test"},
		{"*.a.test", "b.a.test:443", "ok"},
		{"*.a.test", "a.test:443", "--allow-host a.test"},
		{"*.a.test", "ba.test:443", "--allow-host ba.test"},
		{"*.a.test:80", "b.a.test:443", "--allow-host b.a.test"},
		{"a.test", publicAddress + ":443", "--allow-host " + publicAddress},
		{"127.0.0.1:8080", "localhost:8080", "ok"},
		{"127.0.0.1:8080", "127.0.0.2:8080", "--allow-host 127.0.0.2:8080"},
		{"localhost:8080", "localhost:80", "--allow-host localhost:80"},
		{"[::1]", "[::ffff:127.0.0.1]:80", "ok"},
		{"fd00::1", "[fd00::2]:80", "--allow-host '[fd00::2]:80'"},
		{"@npm", "registry.npmjs.org:443", "ok"},
		{"@go", "registry.npmjs.org:443", "--allow-host @npm"},
		{"@registries", "registry.npmjs.org:443", "ok"},
		{"@registries", "github.com:443", "--allow-host @github"},
	} {
		w := &world{names: map[string]string{"a.test": publicAddress, "b.a.test": publicAddress, "registry.npmjs.org": publicAddress}}
		got := try(w.gate(t, Config{Allow: given(test.allow)}), test.dial)
		if got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
		if got != "ok" && len(w.looked)+len(w.dialed) > 0 {
			t.Errorf("%+v: refused, but it looked up %q and dialled %q", test, w.looked, w.dialed)
		}
	}
}

func TestMalformedEntriesAreNamed(t *testing.T) {
	check := func(value string, config Config) {
		if _, err := newGate(config, new(world).machine()); !errors.Is(err, ErrInvalid) || !strings.HasPrefix(err.Error(), `flag: "`+value+`"`) {
			t.Errorf("%q: got %v", value, err)
		}
	}
	for _, value := range []string{
		"", "*", "*.", "a.*.test", "*a.test", "a..test", "a b", "-a.test", "a.test:", "a.test:0", "a.test:65536", "a.test:http", ":80",
		"https://a.test", "10.0.0.0/8", "*.10.0.0.1", "127.1", "0x7f000001", "fe80::1%eth0", "bücher.test", "u@a.test", "@nosuch",
		strings.Repeat("a.", 127) + "test",
	} {
		check(value, Config{Allow: given(value)})
	}
	for _, value := range []string{"", "0", "-1", "65536", "80:80", "http"} {
		check(value, Config{Forward: given(value)})
		check(value, Config{Publish: given(value)})
	}
}

func TestAMalformedDestinationStaysText(t *testing.T) {
	w := new(world)
	g := w.gate(t, Config{})
	g.AllowPublic("setting")
	for _, host := range []string{"", "a\r\nb.test", "\x1b[2J.test", "$(id).test", "2130706433", strings.Repeat("x", 1<<20)} {
		_, err := g.Dial(t.Context(), link.Dial{Destination: link.Destination{Host: host, Port: 80}})
		refusal, ok := errors.AsType[*link.Refusal](err)
		if !ok || refusal.Remedy != "" || len(err.Error()) > 300 || strings.ContainsAny(err.Error(), "\r\n\x1b") || w.looked != nil {
			t.Errorf("%.20q: got %.300q, and it looked up %.20q", host, err, w.looked)
		}
	}
}

func TestTheDialledAddressIsJudged(t *testing.T) {
	const name = "registry.npmjs.org"
	ways := map[string]Config{
		"exact name": {Allow: given(name)},
		"wildcard":   {Allow: given("*.npmjs.org")},
		"preset":     {Allow: given("@npm")},
		"open":       {},
		"remembered": {Remembered: given(name)},
		"answer":     {Hooks: Hooks{Ask: func(context.Context, link.Destination, string) Answer { return ThisRun }}},
	}
	for want, addresses := range map[scope]string{
		public: publicAddress + " 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107 198.18.0.1",
		private: ownAddress + " 127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 fd00::1 fec0::1 224.0.0.1" +
			" 255.255.255.255 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::7f00:1 64:ff9b::7f00:1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1::",
		linkLocal: "169.254.7.7 fe80::1 fe80::1%eth0 ::ffff:169.254.7.7 64:ff9b::a9fe:707",
	} {
		for address := range strings.FieldsSeq(addresses) {
			for way, config := range ways {
				w := &world{names: map[string]string{name: address}}
				g := w.gate(t, config)
				if way == "open" {
					g.AllowPublic("setting")
				}
				got := try(g, name+":443")
				allowed := want == public || want == private && way == "exact name"
				if (got == "ok") != allowed || (w.dialed != nil) != allowed {
					t.Errorf("%s address %s by %s: got %q, and it dialled %q", want, address, way, got, w.dialed)
				}
			}
		}
	}
}

func TestEachRemedyLiftsItsRefusal(t *testing.T) {
	w := &world{names: map[string]string{"a.test": "10.0.0.1", "db.internal": "10.0.0.2"}}
	for _, address := range []string{"a.test:443", "db.internal:5432", "localhost:80", "10.0.0.1:80", "169.254.7.7:80", ownAddress + ":80"} {
		g := w.gate(t, Config{})
		g.AllowPublic("setting")
		pattern, refused := strings.CutPrefix(try(g, address), "--allow-host ")
		if !refused || g.Allow(t.Context(), Entry{pattern, "flag"}) != nil || try(g, address) != "ok" {
			t.Errorf("%s: the remedy is %q, and after it: %q", address, pattern, try(g, address))
		}
	}
}

func TestOnlyJudgedAddressesAreDialled(t *testing.T) {
	w := &world{names: map[string]string{"b.a.test": "127.0.0.1 " + publicAddress}}
	got := try(w.gate(t, Config{Allow: given("*.a.test")}), "b.a.test:443")
	if got != "ok" || !slices.Equal(w.dialed, []string{publicAddress + ":443"}) || len(w.looked) != 1 {
		t.Errorf("got %q; it looked up %q and dialled %q", got, w.looked, w.dialed)
	}
}

func TestADeadAddressDoesNotHoldUpTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errDown := errors.New("down")
		g := &Gate{machine: machine{dial: func(ctx context.Context, address string) (net.Conn, error) {
			switch address {
			case "192.0.2.1:80":
				<-ctx.Done()
				return nil, ctx.Err()
			case "192.0.2.2:80":
				return nil, errDown
			}
			return new(net.TCPConn), nil
		}}}
		addrs := []netip.Addr{literal("192.0.2.1"), literal("192.0.2.2"), literal("192.0.2.3")}
		if _, err := g.dialFirst(t.Context(), addrs, 80); err != nil {
			t.Error(err)
		}
		if _, err := g.dialFirst(t.Context(), addrs[1:2], 80); !errors.Is(err, errDown) {
			t.Errorf("got %v", err)
		}
	})
}

func FuzzParsePattern(f *testing.F) {
	for _, seed := range []string{"a.test", "*.A.test.:80", "[::ffff:1.2.3.4]:1", "::1", "[a]", "K.test"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := parsePattern(text); err == nil {
			if again, err := parsePattern(p.String()); again != p || err != nil || strings.Trim(p.String(), "abcdefghijklmnopqrstuvwxyz0123456789-_.:[]*") != "" {
				t.Fatalf("%q became %q, and then %q (%v)", text, p, again, err)
			}
		}
	})
}

func BenchmarkNewAndPrepare(b *testing.B) {
	config := Config{Env: []string{"PATH=/bin"}, Home: b.TempDir()}
	for b.Loop() {
		must(New(config)).Prepare(link.Setup{}, "/home", 0)
	}
}

// FuzzDestination lets the guest name any host, when one is allowed.
func FuzzDestination(f *testing.F) {
	for _, seed := range []string{"a.test", "A.test.", "b.test", "a.test\x00.b.test", "0x7f.1", "::ffff:203.0.113.7", "a.test%eth0", "ａ.test"} {
		f.Add(seed, uint16(443))
	}
	f.Fuzz(func(t *testing.T, host string, port uint16) {
		w := &world{names: map[string]string{"a.test": publicAddress}}
		conn, err := w.gate(t, Config{Allow: given("a.test:443")}).Dial(t.Context(), link.Dial{Destination: link.Destination{Host: host, Port: port}})
		reached := strings.Join(append(w.looked, w.dialed...), " ")
		switch {
		case err == nil && conn.Close() == nil && reached == "a.test "+publicAddress+":443":
		case err == nil, reached != "", host == "a.test" && port == 443:
			t.Fatalf("%q, port %d, reached %q: %v", host, port, reached, err)
		case strings.ContainsAny(err.Error(), "\x1b\r"):
			t.Fatalf("the refusal is not text: %q", err)
		}
	})
}
