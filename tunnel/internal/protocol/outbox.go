package protocol

import (
	"encoding/binary"
	"io"
	"runtime"
	"sync"

	"github.com/gorilla/websocket"
)

const (
	// Send waits while this much is unwritten.
	maxUnwritten = 4 << 20
	// Post cannot wait, so this many unwritten frames end the link.
	maxUnwrittenFrames = 1 << 15
	// What a waiting frame counts for beside its payload.
	frameCost = 256
	// Proxies limit the size of a WebSocket message.
	maxMessage = 512 << 10
)

// outbox gathers frames while a write is under way, so that the next write takes them all.
type outbox struct {
	mu      sync.Mutex
	room    sync.Cond // signalled when a batch is written or the link closes
	frames  []Frame
	bytes   int
	writing bool // one goroutine has the turn to write
	closed  bool
	turn    chan struct{} // passes the turn to writeLoop

	// Owned by the goroutine that has the turn.
	spare  []Frame
	prefix []byte
}

func (o *outbox) init() {
	o.room.L = &o.mu
	o.turn = make(chan struct{}, 1)
}

func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed, o.frames = true, nil
	o.room.Broadcast()
}

// add reports whether the caller got the turn to write. It needs the lock.
func (o *outbox) add(frames []Frame) bool {
	if o.closed {
		return false
	}
	o.frames = append(o.frames, frames...)
	for i := range frames {
		o.bytes += frameCost + frames[i].size()
	}
	gotTurn := !o.writing
	o.writing = true
	return gotTurn
}

// Send writes frames, from this goroutine if the link is idle, and may wait for
// a slow peer. With crowded set, others are about to send too, and get the
// chance to share the write. A failure closes the link.
func (c *Conn) Send(crowded bool, frames ...Frame) {
	o := &c.out
	o.mu.Lock()
	for o.bytes > maxUnwritten && !o.closed {
		o.room.Wait()
	}
	gotTurn := o.add(frames)
	o.mu.Unlock()
	if !gotTurn {
		return
	}
	if crowded {
		runtime.Gosched()
	}
	if c.writeBatch() {
		o.turn <- struct{}{}
	}
}

// Post is Send for a small frame from a goroutine that must not wait.
func (c *Conn) Post(frame Frame) {
	o := &c.out
	o.mu.Lock()
	gotTurn, unwritten := o.add([]Frame{frame}), len(o.frames)
	o.mu.Unlock()
	if gotTurn {
		o.turn <- struct{}{}
	}
	if unwritten > maxUnwrittenFrames {
		c.Close(Violation("it sends without reading"))
	}
}

// Flush waits until every frame so far is written, or the link has closed.
func (c *Conn) Flush() {
	o := &c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.writing && !o.closed {
		o.room.Wait()
	}
}

func (c *Conn) writeLoop() {
	for {
		select {
		case <-c.Done():
			return
		case <-c.out.turn:
		}
		for more := true; more; {
			more = c.writeBatch()
		}
	}
}

// writeBatch writes what has gathered. It reports whether more has since, in which case the caller keeps the turn.
func (c *Conn) writeBatch() bool {
	o := &c.out
	o.mu.Lock()
	batch, bytes := o.frames, o.bytes
	o.frames = o.spare
	o.mu.Unlock()

	if err := c.writeFrames(batch); err != nil {
		c.Close(err)
	}
	clear(batch)
	o.spare = batch[:0]

	o.mu.Lock()
	defer o.mu.Unlock()
	o.bytes -= bytes
	o.writing = len(o.frames) > 0
	o.room.Broadcast()
	return o.writing
}

func (c *Conn) writeFrames(frames []Frame) error {
	stream := messageStream{socket: c.socket}
	for i := range frames {
		frame := &frames[i]
		prefix := binary.BigEndian.AppendUint32(append(c.out.prefix[:0], byte(frame.kind)), uint32(frame.size()))
		c.out.prefix = append(append(prefix, frame.fixed[:frame.fixedLen]...), frame.text...)
		stream.write(c.out.prefix)
		stream.write(frame.data)
	}
	stream.endMessage()
	return stream.err
}

// messageStream cuts bytes into WebSocket messages, and keeps the first error.
type messageStream struct {
	socket  *websocket.Conn
	message io.WriteCloser
	size    int
	err     error
}

func (s *messageStream) write(data []byte) {
	for len(data) > 0 && s.err == nil {
		if s.message == nil {
			if s.message, s.err = s.socket.NextWriter(websocket.BinaryMessage); s.err != nil {
				return
			}
		}
		piece := data[:min(len(data), maxMessage-s.size)]
		_, s.err = s.message.Write(piece)
		data, s.size = data[len(piece):], s.size+len(piece)
		if s.size == maxMessage {
			s.endMessage()
		}
	}
}

func (s *messageStream) endMessage() {
	if s.message != nil && s.err == nil {
		s.err = s.message.Close()
	}
	s.message, s.size = nil, 0
}
