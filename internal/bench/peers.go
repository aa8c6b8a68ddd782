package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// path is one way from a sender to a handler.
type path struct {
	name  string
	needs []string // programs on PATH
	start func(context.Context, *rig) error
}

const (
	ours        = "whyhook"
	oursWhenBad = "whyhook, 90% bad"
	frp         = "frp http"
	baseline    = "2 x ReverseProxy"
)

// tunnels lists those that can run here. Without frp, the baseline stands in for it.
func (l *lab) tunnels() []path {
	whyhook := func(ctx context.Context, r *rig) error { return l.startWhyhook(ctx, r) }
	all := slices.DeleteFunc([]path{
		{frp, []string{"frps", "frpc"}, startFrp},
		{ours, nil, whyhook},
		{oursWhenBad, nil, whyhook},
		{"chisel", []string{"chisel"}, startChisel},
		{"mitmproxy", []string{"mitmdump"}, startMitmproxy},
		{"none", nil, func(_ context.Context, r *rig) error { r.entry = r.handler.Addr().String(); return nil }},
	}, func(t path) bool {
		return slices.ContainsFunc(t.needs, func(program string) bool { _, err := exec.LookPath(program); return err != nil })
	})
	if all[0].name != frp {
		all = slices.Insert(all, 0, path{baseline, nil, startProxies})
	}
	return all
}

func startFrp(ctx context.Context, r *rig) error {
	control := freeAddr()
	for file, settings := range map[string]string{
		"frps.toml": fmt.Sprintf("bindAddr = '127.0.0.1'\nbindPort = %s\nvhostHTTPPort = %s\n", portOf(control), portOf(r.entry)),
		"frpc.toml": fmt.Sprintf("serverAddr = '127.0.0.1'\nserverPort = %s\n[[proxies]]\nname = 'hooks'\ntype = 'http'\nlocalPort = %s\ncustomDomains = ['%s.%s']\n",
			portOf(control), portOf(r.handler.Addr().String()), name, domain),
	} {
		if err := os.WriteFile(filepath.Join(r.dir, file), []byte(settings), 0o600); err != nil {
			return err
		}
	}
	if err := r.start(ctx, control, "frps", "-c", "frps.toml"); err != nil {
		return err
	}
	return r.start(ctx, "", "frpc", "-c", "frpc.toml")
}

func startChisel(ctx context.Context, r *rig) error {
	control := freeAddr()
	if err := r.start(ctx, control, "chisel", "server", "--host", "127.0.0.1", "--port", portOf(control), "--reverse"); err != nil {
		return err
	}
	return r.start(ctx, r.entry, "chisel", "client", control, "R:"+r.entry+":"+r.handler.Addr().String())
}

// startMitmproxy is one hop, and records to a file.
func startMitmproxy(ctx context.Context, r *rig) error {
	return r.start(ctx, r.entry, "mitmdump", "--quiet", "--set", "confdir="+r.dir, "--mode", "reverse:http://"+r.handler.Addr().String(),
		"--listen-host", "127.0.0.1", "--listen-port", portOf(r.entry), "-w", "flows")
}

const proxyRole = "be-a-proxy"

func startProxies(ctx context.Context, r *rig) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	middle := freeAddr()
	if err := r.start(ctx, middle, self, proxyRole, middle, r.handler.Addr().String()); err != nil {
		return err
	}
	return r.start(ctx, r.entry, self, proxyRole, r.entry, middle)
}

func serveProxy(addr, next string) error {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: next})
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 256}
	return (&http.Server{Addr: addr, Handler: proxy, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}
