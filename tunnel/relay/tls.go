package relay

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"
	"golang.org/x/time/rate"
)

// TLS says where the relay's certificates come from. The zero value is plain HTTP.
type TLS struct {
	CertFile, KeyFile string // PEM files, read again when renewed

	Auto         bool         // get certificates by ACME, which accepts the authority's terms; needs port 443
	Host         string       // the relay's own name; by default that of PublicURL, or Domain
	CacheDir     string       // where they are kept between runs
	Email        string       // for the authority's notices; optional
	DirectoryURL string       // "" for Let's Encrypt
	Client       *http.Client // for talking to the authority; nil for the default
}

func (t TLS) enabled() bool { return t.Auto || t.CertFile != "" || t.KeyFile != "" }

const reloadInterval = time.Minute

// certificates is nil on a relay without TLS.
type certificates struct {
	relay     *Relay
	host      string
	automatic bool
	get       func(*tls.ClientHelloInfo) (*tls.Certificate, error)
}

func newCertificates(settings TLS, r *Relay) (*certificates, error) {
	if !settings.enabled() {
		return nil, nil
	}
	_, publicHost, _ := strings.Cut(r.address.public, "://")
	c := &certificates{relay: r, automatic: settings.Auto, host: hostName(cmp.Or(settings.Host, publicHost, r.address.domain))}
	switch {
	case !settings.Auto && (settings.CertFile == "" || settings.KeyFile == ""):
		return nil, errors.New("TLS needs both a certificate file and its key file")
	case !settings.Auto:
		return c, c.fromFiles(settings.CertFile, settings.KeyFile)
	case settings.CertFile != "" || settings.KeyFile != "":
		return nil, errors.New("give either certificate files or automatic TLS, not both")
	case !strings.Contains(c.host, ".") || net.ParseIP(c.host) != nil:
		return nil, errors.New("automatic TLS needs the relay's public host name: give --domain or --public-url")
	case settings.CacheDir == "":
		return nil, errors.New("automatic TLS needs a folder to keep its certificates in")
	}
	c.fromAuthority(settings)
	return c, nil
}

func (c *certificates) fromFiles(certFile, keyFile string) error {
	var current atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return fmt.Errorf("read the certificate %s and its key %s: %w", certFile, keyFile, err)
		}
		current.Store(&pair)
		return nil
	}
	reload := rate.Sometimes{Interval: reloadInterval}
	c.get = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		reload.Do(func() {
			if err := load(); err != nil {
				c.relay.log.Warn("keeping the certificate in use", "error", err)
			}
		})
		return current.Load(), nil
	}
	return load()
}

func (c *certificates) fromAuthority(settings TLS) {
	manager := &autocert.Manager{
		Prompt:     autocert.AcceptTOS,
		Cache:      autocert.DirCache(settings.CacheDir),
		Email:      settings.Email,
		Client:     &acme.Client{DirectoryURL: cmp.Or(settings.DirectoryURL, autocert.DefaultACMEDirectory), HTTPClient: settings.Client},
		HostPolicy: func(_ context.Context, host string) error { return c.checkHost(host) },
	}
	c.get = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if err := c.checkHost(hello.ServerName); err != nil {
			return nil, err
		}
		certificate, err := manager.GetCertificate(hello)
		if err != nil {
			c.relay.complain("cannot get a certificate", "host", hello.ServerName, "error", err)
		}
		return certificate, err
	}
}

// checkHost keeps strangers from spending the authority's rate limit on names that nobody holds.
func (c *certificates) checkHost(host string) error {
	host = hostName(host)
	if name, ok := c.relay.address.nameInHost(host); host == c.host || ok && c.relay.find(name) != nil {
		return nil
	}
	return errors.New("no tunnel has this host name")
}

// prepare gets a tunnel's certificate ahead of its first delivery, whose sender would not wait for it.
func (c *certificates) prepare(name string) {
	if c == nil || !c.automatic || c.relay.address.domain == "" {
		return
	}
	go func() {
		_, _ = c.get(&tls.ClientHelloInfo{ // A failure is logged, and tried again on the next handshake.
			ServerName:   name + "." + c.relay.address.domain,
			CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256},
		})
	}()
}

// config offers HTTP/1.1 alone: HTTP/2 has no exact bytes to keep.
func (c *certificates) config() *tls.Config {
	if c == nil {
		return nil
	}
	config := &tls.Config{GetCertificate: c.get, NextProtos: []string{"http/1.1"}}
	if c.automatic {
		config.NextProtos = append(config.NextProtos, acme.ALPNProto)
	}
	return config
}
