package protocol

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
)

const (
	// DefaultSilence is how long a peer may send no byte before its link is closed.
	DefaultSilence = 15 * time.Second
	// A ping is sent, and silence is checked, this many times within the limit.
	pingsPerSilence = 6

	headerSize = 5
	// WriteBufferSize is how much is packed into one write to the socket.
	WriteBufferSize = 128 << 10
)

// WriteBuffers are shared by all links, so that an idle one holds none.
var WriteBuffers = new(sync.Pool)

var errClosedByPeer = errors.New("the other side closed the link")

// Conn is one link. One goroutine reads it, and any number may send. The reader
// must not block between frames, since the peer would then seem silent.
type Conn struct {
	socket  *websocket.Conn
	silence time.Duration
	ctx     context.Context
	cancel  context.CancelCauseFunc
	out     outbox

	heard       atomic.Uint64 // counts reads that brought bytes, so a slow frame is not silence
	clockOffset atomic.Int64

	// Owned by the reader.
	message io.Reader
	header  [headerSize]byte
}

// NewConn takes over an open WebSocket. A zero silence is DefaultSilence.
func NewConn(socket *websocket.Conn, silence time.Duration) *Conn {
	c := &Conn{socket: socket, silence: cmp.Or(silence, DefaultSilence)}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.out.init()
	go c.writeLoop()
	go c.watch()
	return c
}

// Close ends the link. The first cause is the one that Err keeps.
func (c *Conn) Close(cause error) {
	c.cancel(cause)
	c.out.close()
	socket := c.socket.NetConn()
	if secure, ok := socket.(interface{ NetConn() net.Conn }); ok { // TLS would wait to say goodbye.
		socket = secure.NetConn()
	}
	socket.Close()
}

// Done is closed once the link has ended.
func (c *Conn) Done() <-chan struct{} { return c.ctx.Done() }

// Err returns why the link ended, or nil while it is up.
func (c *Conn) Err() error { return context.Cause(c.ctx) }

// ClockOffset returns this machine's clock minus the peer's.
func (c *Conn) ClockOffset() time.Duration { return time.Duration(c.clockOffset.Load()) }

// SetClock notes that the peer's clock read theirs at some moment since asked.
// A difference that the round trip could explain counts as none.
func (c *Conn) SetClock(asked, theirs time.Time) {
	doubt := time.Since(asked).Abs() / 2
	offset := asked.Add(doubt).Sub(theirs)
	if offset.Abs() <= doubt {
		offset = 0
	}
	c.clockOffset.Store(int64(offset))
}

// Alive pings the peer and reports whether anything is heard from it.
func (c *Conn) Alive() bool {
	before := c.heard.Load()
	c.ping()
	// Longer than the time between the peer's own pings, in case ours waits behind a large frame.
	deadline := time.Now().Add(c.silence / (pingsPerSilence - 1))
	for c.Err() == nil && time.Now().Before(deadline) {
		if c.heard.Load() != before {
			return true
		}
		time.Sleep(5 * time.Millisecond)
	}
	return false
}

func (c *Conn) ping() { c.Post(NewFrame(KindPing, appendTime(nil, time.Now()))) }

// watch counts ticks rather than time, so that this process being paused is not the peer's silence.
func (c *Conn) watch() {
	ticker := time.NewTicker(c.silence / pingsPerSilence)
	defer ticker.Stop()
	var last uint64
	for silentTicks := 0; silentTicks < pingsPerSilence; silentTicks++ {
		select {
		case <-c.Done():
			return
		case <-ticker.C:
		}
		if heard := c.heard.Load(); heard != last {
			last, silentTicks = heard, -1
		}
		c.ping()
	}
	c.Close(fmt.Errorf("the link was silent for %s", c.silence))
}

// Next returns the kind and size of the next frame that is not a ping or a pong.
// The caller must then read or skip its payload.
func (c *Conn) Next() (Kind, int, error) {
	for {
		if err := c.readFull(c.header[:]); err != nil {
			return 0, 0, err
		}
		kind, size := Kind(c.header[0]), int64(binary.BigEndian.Uint32(c.header[1:]))
		if size > int64(kind.maxPayload()) {
			return 0, 0, Violation(fmt.Sprintf("a frame of kind %d and %d bytes", kind, size))
		}
		if kind != KindPing && kind != KindPong {
			return kind, int(size), nil
		}
		if err := c.readTimes(kind, int(size)); err != nil {
			return 0, 0, err
		}
	}
}

func (c *Conn) readTimes(kind Kind, size int) error {
	times, err := c.Payload(size)
	switch {
	case err != nil:
		return err
	case kind == KindPing && size == 8:
		c.Post(NewFrame(KindPong, appendTime(times, time.Now())))
	case kind == KindPong && size == 16:
		// A pong that waited behind other frames says little about the clock.
		if asked := timeAt(times); time.Since(asked).Abs() < time.Second {
			c.SetClock(asked, timeAt(times[8:]))
		}
	default:
		return Violation("a ping of the wrong size")
	}
	return nil
}

// Payload reads size bytes of the frame that Next announced.
func (c *Conn) Payload(size int) ([]byte, error) {
	payload := make([]byte, size)
	return payload, c.readFull(payload)
}

// Skip passes over size bytes of the frame that Next announced.
func (c *Conn) Skip(size int) error {
	scrap := make([]byte, min(size, 32<<10))
	for ; size > 0; size -= len(scrap) {
		if err := c.readFull(scrap[:min(size, len(scrap))]); err != nil {
			return err
		}
	}
	return nil
}

func (c *Conn) readFull(into []byte) error {
	for len(into) > 0 {
		if c.message == nil {
			_, message, err := c.socket.NextReader()
			if err != nil {
				return c.readError(err)
			}
			c.message = message
		}
		n, err := c.message.Read(into)
		if n > 0 {
			c.heard.Add(1)
			into = into[n:]
		}
		if errors.Is(err, io.EOF) {
			c.message = nil
		} else if err != nil {
			return c.readError(err)
		}
	}
	return nil
}

func (c *Conn) readError(err error) error {
	if errors.As(err, new(*websocket.CloseError)) {
		err = errClosedByPeer
	}
	return cmp.Or(c.Err(), err)
}
