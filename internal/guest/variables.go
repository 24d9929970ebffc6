package guest

import (
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"iflow/internal/shared/link"
)

// proxyVariables returns the environment that sends tools to the proxy.
// javaOptions is the present value of JAVA_TOOL_OPTIONS.
func proxyVariables(address netip.AddrPort, network link.Network, javaOptions string) []string {
	web := url.URL{Scheme: "http", Host: address.String()}
	if network.Shared != nil {
		web.User = url.UserPassword("iflow", network.Shared.Password)
	}
	socks := web
	socks.Scheme = "socks5h"
	direct, javaDirect := "localhost,127.0.0.1,::1", "localhost|127.0.0.1|[::1]"
	if network.ProxyLoopback {
		direct, javaDirect = "", ""
	}

	env := []string{
		"NODE_USE_ENV_PROXY=1",
		"YARN_HTTP_PROXY=" + web.String(),
		"YARN_HTTPS_PROXY=" + web.String(),
		"CARGO_HTTP_PROXY=" + web.String(),
		"JAVA_TOOL_OPTIONS=" + strings.TrimSpace(javaOptions+javaProperties(web, javaDirect)),
	}
	for _, v := range []struct{ name, value string }{
		{"HTTP_PROXY", web.String()},
		{"HTTPS_PROXY", web.String()},
		// Not SOCKS: a client without it, such as Python's httpx, would fail at its start.
		{"ALL_PROXY", web.String()},
		{"SOCKS_PROXY", socks.String()},
		{"NO_PROXY", direct},
	} {
		env = append(env, v.name+"="+v.value, strings.ToLower(v.name)+"="+v.value)
	}
	return env
}

func javaProperties(proxy url.URL, direct string) string {
	var options strings.Builder
	for _, scheme := range []string{"http", "https"} {
		fmt.Fprintf(&options, " -D%[1]s.proxyHost=%[2]s -D%[1]s.proxyPort=%[3]s", scheme, proxy.Hostname(), proxy.Port())
		if password, ok := proxy.User.Password(); ok {
			fmt.Fprintf(&options, " -D%[1]s.proxyUser=%[2]s -D%[1]s.proxyPassword=%[3]s", scheme, proxy.User.Username(), password)
		}
	}
	// Since version 3.9, Maven has to be told to look at the others.
	fmt.Fprintf(&options, " -Dhttp.nonProxyHosts=%s -Daether.connector.http.useSystemProperties=true", direct)
	return options.String()
}
