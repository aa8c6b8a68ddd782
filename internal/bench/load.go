package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

// The sender and the handler share two cores with what they measure, so both do as little as they can.

const (
	provider = "cogneris"
	secret   = "YmVuY2htYXJrLXNlY3JldC1mb3Itd2h5aG9vay0xMjM"
	idHeader = "Cogneris-Webhook-Id"
	domain   = "bench.test"
	name     = "hooks"
)

// load is a stream of signed JSON deliveries, each with a new random id.
type load struct {
	name        string
	size        int
	connections int
	badPercent  int           // signed with another secret
	pace        time.Duration // on each connection, from one delivery to the next
}

func (l load) mostlyBad() load {
	l.name, l.badPercent = l.name+", 90% bad signatures", 90
	return l
}

type measurement struct {
	answered  int
	perSecond float64
	median    time.Duration
}

// jsonBody is an event of about size bytes, of text that does not repeat.
func jsonBody(size int) []byte {
	body := []byte(`{"type":"com.cogneris.document.processed.v1","data":[`)
	for len(body) < size-50 {
		body = fmt.Appendf(body, `{"sku":"%016x","amount":%d},`, rand.Uint64(), rand.IntN(100000))
	}
	return append(body, `null]}`...)
}

func signedRequest(body []byte, key string) (*wire.Request, error) {
	const url = "http://" + name + "." + domain + "/hooks"
	signing, err := scheme.Builtin().Find(provider)
	if err != nil {
		return nil, err
	}
	request, err := signing.Compose(url, "", body)
	if err != nil {
		return nil, err
	}
	return signing.Sign(scheme.Message{Request: request, URL: url}, key, time.Now())
}

// template is a request whose id, which the scheme does not sign, is changed in place.
type template struct {
	raw, id []byte
}

func newTemplate(request *wire.Request) template {
	raw, id := bytes.Clone(request.Raw()), request.Header.Get(idHeader)
	at := bytes.Index(raw, []byte(idHeader+": "+id)) + len(idHeader+": ") + len(id)
	return template{raw, raw[at-12 : at]}
}

func (t template) next() []byte {
	n := rand.Uint64()
	hex.Encode(t.id, []byte{byte(n), byte(n >> 8), byte(n >> 16), byte(n >> 24), byte(n >> 32), byte(n >> 40)})
	return t.raw
}

// run sends for a time. Any answer but the handler's own 200 fails it.
func (l load) run(ctx context.Context, addr string, duration time.Duration) (measurement, error) {
	body := jsonBody(l.size)
	good, err := signedRequest(body, secret)
	bad, badErr := signedRequest(body, "X"+secret[1:])
	if err := errors.Join(err, badErr); err != nil {
		return measurement{}, err
	}
	latencies := make([][]time.Duration, l.connections)
	senders, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for i := range l.connections {
		senders.Go(func() (err error) {
			latencies[i], err = l.send(ctx, addr, newTemplate(good), newTemplate(bad), began.Add(duration))
			return err
		})
	}
	if err := senders.Wait(); err != nil {
		return measurement{}, err
	}
	elapsed, all := time.Since(began), slices.Concat(latencies...)
	return measurement{len(all), float64(len(all)) / elapsed.Seconds(), median(all)}, nil
}

func (l load) send(ctx context.Context, addr string, good, bad template, until time.Time) (latencies []time.Duration, err error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(until.Add(time.Minute)); err != nil {
		return nil, err
	}
	answers := bufio.NewReader(conn)
	for due := time.Now(); ; {
		request := good
		if rand.IntN(100) < l.badPercent {
			request = bad
		}
		began := time.Now()
		if _, err := conn.Write(request.next()); err != nil {
			return nil, err
		}
		status, err := skipMessage(answers)
		if err != nil || status != http.StatusOK {
			return nil, errors.Join(fmt.Errorf("a delivery was answered %d", status), err)
		}
		now := time.Now()
		if latencies = append(latencies, now.Sub(began)); now.After(until) || ctx.Err() != nil {
			return latencies, ctx.Err()
		}
		due = due.Add(l.pace)
		time.Sleep(due.Sub(now))
	}
}

// skipMessage reads past a message with a Content-Length, and returns its status if it is an answer.
func skipMessage(from *bufio.Reader) (status int, err error) {
	const lengthField, statusStart = "content-length: ", "HTTP/1.1 "
	for length := 0; ; {
		line, err := from.ReadSlice('\n')
		switch {
		case err != nil:
			return 0, err
		case len(line) <= len("\r\n"):
			if length <= from.Size() {
				_, err = from.Discard(length)
			} else {
				_, err = io.CopyN(io.Discard, from, int64(length))
			}
			return status, err
		case bytes.HasPrefix(line, []byte(statusStart)):
			status, _ = strconv.Atoi(string(line[len(statusStart):][:3]))
		case len(line) > len(lengthField) && bytes.EqualFold(line[:len(lengthField)], []byte(lengthField)):
			length, _ = strconv.Atoi(string(bytes.TrimSpace(line[len(lengthField):])))
		}
	}
}

// handler answers 200 to every request, once it has read the whole of it.
type handler struct {
	net.Listener
	handled atomic.Int64
}

func startHandler() (*handler, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	h := &handler{Listener: listener}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go h.serve(conn)
		}
	}()
	return h, nil
}

func (h *handler) serve(conn net.Conn) {
	defer conn.Close()
	ok := []byte("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 17\r\n\r\n{\"received\":true}")
	for requests := bufio.NewReaderSize(conn, 64<<10); ; {
		if _, err := skipMessage(requests); err != nil {
			return
		}
		h.handled.Add(1)
		if _, err := conn.Write(ok); err != nil {
			return
		}
	}
}

func median[T float64 | time.Duration](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[len(sorted)/2]
}
