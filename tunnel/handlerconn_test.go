package tunnel

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestACertificateBeyondThisMachineIsChecked(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	tcp, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer tcp.Close()
	_, err = handshake(t.Context(), tcp, Target{TLS: true, Host: "example.com:443"})
	if failure, ok := errors.AsType[*Failure](err); !ok || failure.Code != FailTLS || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("got %v", err)
	}
}
