package channel

import (
	"bufio"
	"bytes"
	"net/url"
	"strings"
	"testing"

	"github.com/tmaxmax/go-sse"

	"whyhook/tunnel/wire"
)

var testDecoder = newDecoder(&url.URL{Scheme: "https", Host: "smee.test", Path: "/c"})

const start = "POST /c HTTP/1.1\r\nHost: smee.test\r\n"

var rebuilt = []struct {
	event, request string
	sentLength     int
}{
	{
		`{"host":"other.test","x-b":"1","x-a":"Ã©","content-length":"20","connection":"close","rawdata":"x","body":{"z":1.5,"a":"é"},"query":{"q":["1","a b"]},"timestamp":1700000000123}`,
		"POST /c?q=1&q=a+b HTTP/1.1\r\nHost: smee.test\r\nx-b: 1\r\nx-a: é\r\nContent-Length: 18\r\n\r\n{\"z\":1.5,\"a\":\"é\"}", 20,
	},
	{
		`{"content-type":"application/x-www-form-urlencoded","transfer-encoding":"chunked","body":{"z":"a&b","n":{"k":"1"}}}`,
		start + "content-type: application/x-www-form-urlencoded\r\nContent-Length: 18\r\n\r\nz=a%26b&n%5Bk%5D=1", -1,
	},
	{`{"content-encoding":"gzip","content-length":"22","body":{}}`, start + "Content-Length: 2\r\n\r\n{}", -1},
	{`{"content-length":"0","body":{}}`, start + "Content-Length: 0\r\n\r\n", 0},
	{`{"body":"a header","bodyB":"eyAgfQo=","content-length":"99","x-a":"1"}`, start + "x-a: 1\r\nContent-Length: 5\r\n\r\n{  }\n", 0},
}

var refused = []string{
	`{"x-a":"1\r\nX-Injected: 1","body":{}}`,
	`{"x-a: 1\r\nX-Injected":"1","bodyB":""}`,
	`{"content-length ":"0","bodyB":"eA=="}`,
	`{"":"1","bodyB":""}`,
	`{"bodyB":"not base64"}`,
	`{"bodyB":7}`,
	`{"x-a":"` + strings.Repeat("a", wire.MaxHead) + `","body":{}}`,
	`{"body":` + strings.Repeat("[", 20000) + strings.Repeat("]", 20000) + `}`,
}

func TestEventsBecomeRequests(t *testing.T) {
	for _, c := range rebuilt {
		arrival, err := testDecoder.decode(sse.Event{Data: c.event})
		if err != nil {
			t.Fatal(c.event, err)
		}
		if string(arrival.Request.Raw()) != c.request || arrival.SentLength != c.sentLength || arrival.Rewritten == strings.Contains(c.event, "bodyB") {
			t.Errorf("%s: got %q in %+v", c.event, arrival.Request.Raw(), arrival)
		}
	}
	if arrival, _ := testDecoder.decode(sse.Event{Data: rebuilt[0].event}); arrival.At.UnixMilli() != 1700000000123 {
		t.Errorf("it arrived at %v", arrival.At)
	}
}

func TestEventsThatAreNoRequestAreRefused(t *testing.T) {
	for _, event := range refused {
		if arrival, err := testDecoder.decode(sse.Event{Data: event}); err == nil {
			t.Errorf("%.60s: got %.200q", event, arrival.Request.Raw())
		}
	}
}

func FuzzEvent(f *testing.F) {
	for _, c := range rebuilt {
		f.Add("1-2", c.event)
	}
	for _, event := range refused[:6] {
		f.Add("", event)
	}
	f.Fuzz(func(t *testing.T, id, data string) {
		arrival, err := testDecoder.decode(sse.Event{LastEventID: id, Data: data})
		if err != nil {
			return
		}
		raw := arrival.Request.Raw()
		read, err := wire.ReadRequest(bufio.NewReader(bytes.NewReader(raw)))
		if err != nil || !bytes.Equal(read.Raw(), raw) || read.Path() != "/c" || read.Header.Get("Host") != "smee.test" || arrival.Handover.IsZero() {
			t.Fatalf("%q is not one request to the channel: %v", raw, err)
		}
	})
}
