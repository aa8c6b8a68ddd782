package channel

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"
	"golang.org/x/text/encoding/charmap"

	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// errNoDelivery is an event such as a greeting.
var errNoDelivery = errors.New("not a delivery")

// notHeaders are an event's own fields, and the headers that spoke only of the sender's connection.
var notHeaders = []string{
	"body", "bodyb", "query", "timestamp", "rawdata",
	"connection", "content-length", "expect", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade",
}

// decoder rebuilds requests from a channel's events.
type decoder struct {
	scheme, host, prefix string
	ids                  *tunnel.HandoverIDs
}

func newDecoder(address *url.URL) decoder {
	return decoder{address.Scheme, address.Host, address.EscapedPath(), tunnel.NewHandoverIDs(tunnel.HandoverID{})}
}

func (d decoder) origin() string    { return d.scheme + "://" + d.host }
func (d decoder) publicURL() string { return d.origin() + d.prefix }

func (d decoder) decode(event sse.Event) (tunnel.Arrival, error) {
	if !strings.HasPrefix(strings.TrimSpace(event.Data), "{") {
		return tunnel.Arrival{}, errNoDelivery
	}
	if len(event.Data) >= maxLine-len("data: ") {
		return tunnel.Arrival{}, wire.ErrBodyTooLarge
	}
	if !json.Valid([]byte(event.Data)) { // It also bounds the nesting.
		return tunnel.Arrival{}, errors.New("its event is not valid JSON")
	}
	fields := gjson.Parse(event.Data)
	arrival := tunnel.Arrival{Origin: d.origin(), Prefix: d.prefix, At: arrivalTime(fields.Get("timestamp"))}
	var err error
	switch exact, parsed := fields.Get("bodyB"), fields.Get("body"); {
	case exact.Exists():
		arrival.Source = tunnel.SourceGosmee
		arrival.Request, err = d.fromGosmee(fields, exact)
	case parsed.Exists() || fields.Get("query").Exists():
		arrival.Source, arrival.Rewritten, arrival.SentLength = tunnel.SourceSmee, true, sentLength(fields)
		arrival.Request, err = d.fromSmee(fields, parsed)
	default:
		err = errNoDelivery
	}
	arrival.Handover = d.handoverID(event)
	return arrival, err
}

func arrivalTime(timestamp gjson.Result) time.Time {
	if at := time.UnixMilli(timestamp.Int()); at.Year() > 2000 && at.Year() < 2200 {
		return at
	}
	return time.Now()
}

func sentLength(fields gjson.Result) int {
	length, err := strconv.Atoi(fields.Get("content-length").String())
	if err != nil || length < 0 || length > wire.MaxBody || fields.Get("content-encoding").Exists() {
		return -1
	}
	return length
}

func (d decoder) fromGosmee(fields, encoded gjson.Result) (*wire.Request, error) {
	body, err := base64.StdEncoding.DecodeString(encoded.Str)
	if err != nil || encoded.Type != gjson.String {
		return nil, errors.New("its body is not base64")
	}
	return wire.NewRequest(http.MethodPost, d.prefix, d.header(fields), body)
}

func (d decoder) fromSmee(fields, parsed gjson.Result) (*wire.Request, error) {
	// smee has undone any compression.
	header := slices.DeleteFunc(d.header(fields), func(f wire.Field) bool { return f.Is("content-encoding") })
	for i, field := range header {
		// Node reads a header's bytes as Latin-1.
		if original, err := charmap.ISO8859_1.NewEncoder().String(field.Value); err == nil {
			header[i].Value = original
		}
	}
	body := parsed.Raw
	switch mediaType := header.MediaType(); {
	case sentLength(fields) == 0:
		body = ""
	case mediaType == "application/x-www-form-urlencoded" && parsed.IsObject():
		body = encodeForm(parsed)
	case parsed.Type == gjson.String && !strings.Contains(mediaType, "json"):
		body = parsed.Str
	}
	target := d.prefix
	if query := encodeForm(fields.Get("query")); query != "" {
		target += "?" + query
	}
	return wire.NewRequest(http.MethodPost, target, header, []byte(body))
}

// header leaves checking the fields to wire.NewRequest, which refuses any that could start another line.
func (d decoder) header(fields gjson.Result) wire.Header {
	header := wire.Header{{Name: "Host", Value: d.host}}
	for name, value := range fields.ForEach {
		if lower := strings.ToLower(name.Str); lower == "host" || slices.Contains(notHeaders, lower) {
			continue
		}
		for _, one := range each(value) {
			if len(header) > wire.MaxHead { // far past what will be refused
				return header
			}
			if one.Type == gjson.String || one.Type == gjson.Number {
				header = append(header, wire.Field{Name: name.Str, Value: one.String()})
			}
		}
	}
	return header
}

// each yields the members of an array or object, or else the value itself.
func each(value gjson.Result) iter.Seq2[gjson.Result, gjson.Result] { return value.ForEach }

// encodeForm writes a parsed form or query again, in its order, with nested keys as a[b].
func encodeForm(form gjson.Result) string {
	const maxDepth = 8
	var encoded strings.Builder
	var add func(name string, value gjson.Result, depth int)
	add = func(name string, value gjson.Result, depth int) {
		if value.Type != gjson.JSON || depth == maxDepth {
			fmt.Fprintf(&encoded, "&%s=%s", url.QueryEscape(name), url.QueryEscape(value.String()))
			return
		}
		for key, member := range each(value) {
			switch {
			case encoded.Len() > wire.MaxBody:
				return
			case depth == 0:
				add(key.Str, member, 1)
			case value.IsArray():
				add(name, member, depth+1)
			case len(name) < wire.MaxHead:
				add(name+"["+key.Str+"]", member, depth+1)
			}
		}
	}
	if form.IsObject() {
		add("", form, 0)
	}
	return strings.TrimPrefix(encoded.String(), "&")
}

// handoverID is the same each time a channel that keeps history sends an event.
func (d decoder) handoverID(event sse.Event) tunnel.HandoverID {
	position, ok := streamPosition(event.LastEventID)
	if !ok {
		return d.ids.Next(time.Now())
	}
	// An event with no id of its own inherits the last one's, so the data is part of it.
	digest := sha256.New()
	_, _ = io.WriteString(digest, event.LastEventID+"\n")
	_, _ = io.WriteString(digest, event.Data)
	return tunnel.HandoverID(digest.Sum(binary.BigEndian.AppendUint64(nil, position)))
}

// streamPosition reads gosmee's MILLISECONDS-SEQUENCE as a number that rises like Unix nanoseconds.
func streamPosition(id string) (uint64, bool) {
	const perMilli = uint64(time.Millisecond)
	first, second, _ := strings.Cut(id, "-")
	millis, firstErr := strconv.ParseUint(first, 10, 43)
	sequence, secondErr := strconv.ParseUint(second, 10, 64)
	return millis*perMilli + min(sequence, perMilli-1), firstErr == nil && secondErr == nil && len(id) < 40
}
