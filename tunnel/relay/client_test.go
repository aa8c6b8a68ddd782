package relay_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/gorilla/websocket"

	"whyhook/tunnel/internal/protocol"
	tt "whyhook/tunnel/internal/tunneltest"
	"whyhook/tunnel/relay"
)

// nextDelivery links by hand, has a sender post, and returns that delivery unanswered.
func nextDelivery(t *testing.T, s *site, name string) (*protocol.Conn, protocol.Delivery, *tt.Sender) {
	socket, answer, err := new(websocket.Dialer).Dial("ws://"+s.address+"/any/path", http.Header{
		"Host": {"any.host"}, "Authorization": {"Bearer " + token},
		protocol.HeaderName: {name}, protocol.HeaderVersion: {strconv.Itoa(protocol.Version)},
	})
	tt.Must(t, err)
	answer.Body.Close()
	conn := protocol.NewConn(socket, 0)
	t.Cleanup(func() { conn.Close(nil) })
	read := func() []byte {
		_, size, err := conn.Next()
		tt.Must(t, err)
		payload, err := conn.Payload(size)
		tt.Must(t, err)
		return payload
	}
	read() // the welcome
	sender := s.post(name, "x")
	d, err := protocol.ParseDelivery(read())
	tt.Must(t, err)
	return conn, d, sender
}

func TestAClientsNonsenseLosesNoDelivery(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{})
	for name, frame := range map[string]protocol.Frame{
		"unknown-kind":      protocol.NewFrame(99, nil),
		"relays-kind":       protocol.NewFrame(protocol.KindBatchEnd, nil),
		"kept-unasked":      protocol.NewFrame(protocol.KindKept, nil),
		"short-answer":      protocol.NewFrame(protocol.KindAnswer, []byte("x")),
		"answer-to-nothing": protocol.AnswerFrame([16]byte{1}, []byte(tt.OK)),
	} {
		conn, _, sender := nextDelivery(t, s, name)
		conn.Send(false, frame)
		if sender.Expect(http.StatusAccepted); s.stored(name) != 1 {
			t.Errorf("%s: it is not stored", name)
		}
	}
	for name, answer := range map[string]string{"garbage": "x", "two": tt.OK + tt.OK, "interim": "HTTP/1.1 100 Continue\r\n\r\n"} {
		conn, d, sender := nextDelivery(t, s, name)
		conn.Send(false, protocol.AnswerFrame(d.ID, []byte(answer)))
		sender.Expect(http.StatusBadGateway)
	}
}
