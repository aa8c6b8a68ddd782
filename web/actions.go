package web

import (
	"bytes"
	"encoding/json"
	"net/http"
	"sync"

	"whyhook/internal/capture"
	"whyhook/internal/report"
	"whyhook/internal/session"
)

func (s *Server) replayFromPage(w http.ResponseWriter, r *http.Request) error {
	replayed, err := s.replay(r, false)
	if err != nil {
		return err
	}
	return render(w, http.StatusOK, "replayed", replayed)
}

func (s *Server) prepareProbe(r *http.Request) (*session.Probing, error) {
	id, err := s.deliveryID(r)
	if err != nil {
		return nil, err
	}
	var options session.ProbeOptions
	if err := readJSON(r, &options); err != nil {
		return nil, err
	}
	return s.session.Probe(r.Context(), id, options)
}

func (s *Server) planProbe(w http.ResponseWriter, r *http.Request) error {
	probing, err := s.prepareProbe(r)
	if err != nil {
		return err
	}
	write(w, http.StatusOK, "text/plain; charset=utf-8", []byte(probing.Plan))
	return nil
}

// probeEvent is one line of a probe's progress. The last has Error or Result.
type probeEvent struct {
	Label  string `json:"label,omitempty"`
	Error  string `json:"error,omitempty"`
	Result string `json:"result,omitempty"` // HTML
}

// runProbe stops when the page closes the connection.
func (s *Server) runProbe(w http.ResponseWriter, r *http.Request) error {
	probing, err := s.prepareProbe(r)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	var mu sync.Mutex
	send := func(event probeEvent) {
		line, _ := json.Marshal(event) // Strings always can be.
		mu.Lock()
		defer mu.Unlock()
		sendLine(w, string(line))
	}
	probed, err := probing.Run(r.Context(), func(_ int, label string) { send(probeEvent{Label: label}) })
	var result bytes.Buffer
	if err == nil {
		err = templates().ExecuteTemplate(&result, "findings", &probed)
	}
	if err != nil {
		send(probeEvent{Error: err.Error()})
	} else {
		send(probeEvent{Result: result.String()})
	}
	return nil
}

func (s *Server) share(w http.ResponseWriter, r *http.Request) error {
	id, err := s.deliveryID(r)
	if err != nil {
		return err
	}
	params := r.URL.Query()
	bundle, err := s.session.Share(r.Context(), []int64{id}, session.ShareOptions{NoBody: params.Get("noBody") != ""})
	if err != nil {
		return err
	}
	var file bytes.Buffer
	switch format := capture.Format(params.Get("format")); format {
	case "html":
		err = report.HTML(&file, bundle)
	case "md":
		err = report.Markdown(&file, bundle)
	case capture.HTTP, capture.HAR, capture.Curl:
		err = capture.Write(&file, format, bundle.Items)
	default:
		return refuse(http.StatusBadRequest, "unknown format %q; use html, md, http, har or curl", format)
	}
	var notes bytes.Buffer
	if err == nil {
		err = templates().ExecuteTemplate(&notes, "shared", bundle)
	}
	return reply(w, struct {
		File  []byte `json:"file"`
		Notes string `json:"notes"` // HTML
	}{file.Bytes(), notes.String()}, err)
}
