package relay_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"whyhook/internal/testenv"
	"whyhook/tunnel"
	tt "whyhook/tunnel/internal/tunneltest"
	"whyhook/tunnel/relay"
)

// certificateFiles writes httptest's certificate, which is for 127.0.0.1.
func certificateFiles(t *testing.T) (relay.TLS, *x509.CertPool) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	tt.Must(t, err)
	files := relay.TLS{CertFile: filepath.Join(t.TempDir(), "cert.pem"), KeyFile: filepath.Join(t.TempDir(), "key.pem")}
	tt.Must(t, os.WriteFile(files.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	tt.Must(t, os.WriteFile(files.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return files, roots
}

func TestGivenCertificatesOfferHTTP1Alone(t *testing.T) {
	t.Parallel()
	files, roots := certificateFiles(t)
	s, receiver := startRelay(t, relay.Config{TLS: files}), new(tt.Receiver)
	config := s.linkConfig("app")
	wantRefusal(t, config, "use https://")
	config.RelayURL = "https://" + s.address
	wantRefusal(t, config, "cannot be trusted")
	config.RootCAs = roots
	connect(t, config, receiver)

	conn, err := tls.Dial("tcp", s.address, &tls.Config{RootCAs: roots, NextProtos: []string{"h2", "http/1.1"}})
	tt.Must(t, err)
	tt.NewSender(t, conn).Put(tt.Post("h", "/app/x", "x")).Expect(http.StatusOK)
	if spoken, url := conn.ConnectionState().NegotiatedProtocol, receiver.Received.All()[0].URL(); spoken != "http/1.1" || url != "https://h/app/x" {
		t.Error(spoken, url)
	}
	config.RelayURL = "https://" + startRelay(t, relay.Config{}).address
	wantRefusal(t, config, "does not speak TLS")
}

func TestCertificatesAreIssuedForClaimedNamesAlone(t *testing.T) {
	t.Parallel()
	listener := tt.Listen(t)
	settings, roots := startPebble(t, listener)
	s := &site{t: t, file: filepath.Join(t.TempDir(), "relay.db")}
	s.config = relay.Config{Tokens: []string{token}, Domain: "hooks.localhost", TLS: settings}
	s.serve(listener)

	config, receiver := s.linkConfig("app"), new(tt.Receiver)
	config.RelayURL, config.RootCAs = s.URL(listener), roots
	connect(t, config, receiver)
	wantText(t, receiver.AwaitState(t, tunnel.LinkUp).URL, "https://app.hooks.localhost:")
	conn, err := tls.Dial("tcp", s.address, &tls.Config{RootCAs: roots, ServerName: "app.hooks.localhost"})
	tt.Must(t, err)
	tt.NewSender(t, conn).Put(tt.Post("app.hooks.localhost", "/", "x")).Expect(http.StatusOK)

	if _, err := tls.Dial("tcp", s.address, &tls.Config{RootCAs: roots, ServerName: "stranger.hooks.localhost"}); err == nil {
		t.Error("a name that nobody holds got a certificate")
	}
	if kept, _ := filepath.Glob(filepath.Join(settings.CacheDir, "*hooks.localhost")); len(kept) != 2 {
		t.Errorf("kept %q", kept)
	}
}

// startPebble runs an ACME authority that validates every name against the relay's listener.
func startPebble(t *testing.T, relayListener net.Listener) (relay.TLS, *x509.CertPool) {
	program := testenv.Program(t, "pebble")
	files, trusted := certificateFiles(t)
	api, management := tt.Listen(t), tt.Listen(t)
	settings := filepath.Join(t.TempDir(), "pebble.json")
	tt.Must(t, os.WriteFile(settings, fmt.Appendf(nil,
		`{"pebble":{"listenAddress":%q,"managementListenAddress":%q,"certificate":%q,"privateKey":%q,"tlsPort":%d,"retryAfter":{"authz":1,"order":1}}}`,
		api.Addr(), management.Addr(), files.CertFile, files.KeyFile, relayListener.Addr().(*net.TCPAddr).Port), 0o600))
	pebble := exec.CommandContext(t.Context(), program, "-config", settings, "-dnsserver", serveLoopbackDNS(t))
	pebble.Env = append(os.Environ(), "PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0")
	pebble.Stdout, pebble.Stderr = t.Output(), t.Output()
	api.Close()
	management.Close()
	tt.Must(t, pebble.Start())
	t.Cleanup(func() { _ = pebble.Wait() })

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}}
	get := func(url string) []byte {
		answer, err := client.Get(url)
		if err != nil {
			return nil
		}
		defer answer.Body.Close()
		body, _ := io.ReadAll(answer.Body)
		return body
	}
	directory, roots := "https://"+api.Addr().String()+"/dir", x509.NewCertPool()
	testenv.Eventually(t, "Pebble", func() bool {
		return get(directory) != nil && roots.AppendCertsFromPEM(get("https://"+management.Addr().String()+"/roots/0"))
	})
	return relay.TLS{Auto: true, CacheDir: t.TempDir(), DirectoryURL: directory, Client: client}, roots
}

// serveLoopbackDNS says that every name is 127.0.0.1. Pebble's versions ask over UDP or TCP.
func serveLoopbackDNS(t *testing.T) string {
	answer := func(query []byte) []byte {
		var message dnsmessage.Message
		if message.Unpack(query) != nil || len(message.Questions) != 1 {
			return nil
		}
		message.Response, message.Authoritative, message.Additionals = true, true, nil
		if question := message.Questions[0]; question.Type == dnsmessage.TypeA {
			message.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
				Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
			}}
		}
		packed, _ := message.Pack()
		return packed
	}
	tcp := tt.Listen(t)
	tt.Accept(tcp, func(conn net.Conn) {
		query := make([]byte, 512)
		if n, _ := conn.Read(query); n > 2 {
			reply := answer(query[2:n])
			_, _ = conn.Write(append([]byte{0, byte(len(reply))}, reply...))
		}
	})
	udp, err := net.ListenPacket("udp", tcp.Addr().String())
	tt.Must(t, err)
	t.Cleanup(func() { udp.Close() })
	go func() {
		query := make([]byte, 512)
		for n, from, err := udp.ReadFrom(query); err == nil; n, from, err = udp.ReadFrom(query) {
			_, _ = udp.WriteTo(answer(query[:n]), from)
		}
	}()
	return tcp.Addr().String()
}
