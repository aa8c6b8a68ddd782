package link

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// dialRelay connects to the relay, through the proxy that the environment names for it.
// The WebSocket library's own dialer takes no https:// proxy, and panics on a status with no reason phrase.
func dialRelay(ctx context.Context, relay tunnel.Target) (net.Conn, error) {
	env := httpproxy.FromEnvironment()
	if !relay.TLS {
		env.HTTPSProxy = cmp.Or(env.HTTPProxy, env.HTTPSProxy)
	}
	via, err := env.ProxyFunc()(&url.URL{Scheme: "https", Host: relay.Host})
	if err != nil {
		return nil, err
	}
	if via == nil || relay.Local() {
		return tunnel.DialTCP(ctx, relay.Host)
	}
	dial := dialConnect
	if strings.HasPrefix(via.Scheme, "socks5") {
		dial = dialSOCKS
	}
	conn, err := dial(ctx, via, relay.Host)
	if err != nil {
		return nil, fmt.Errorf("through the proxy %s: %w", via.Host, err)
	}
	return conn, nil
}

func dialSOCKS(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	dialer, err := proxy.FromURL(via, proxy.Direct)
	if err != nil {
		return nil, err
	}
	return dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
}

func dialConnect(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	target, err := tunnel.ParseTarget(via.Scheme + "://" + via.Host)
	if err != nil {
		return nil, err
	}
	socket, err := tunnel.DialTCP(ctx, target.Host)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	conn := socket
	if target.TLS {
		conn = tls.Client(socket, &tls.Config{ServerName: via.Hostname()})
	}
	if err := askToConnect(conn, via.User, address); err != nil {
		socket.Close()
		return nil, err
	}
	return conn, nil
}

func askToConnect(conn net.Conn, user *url.Userinfo, address string) error {
	head := "CONNECT " + address + " HTTP/1.1\r\nHost: " + address + "\r\n"
	if user != nil {
		password, _ := user.Password()
		head += "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)) + "\r\n"
	}
	if _, err := conn.Write([]byte(head + "\r\n")); err != nil {
		return err
	}
	answer, err := wire.ReadResponse(bufio.NewReader(conn), http.MethodHead) // Like HEAD's, this answer has no body.
	if err == nil && !answer.OK() {
		err = fmt.Errorf("it answered %d %s", answer.Status, http.StatusText(answer.Status))
	}
	return err
}
