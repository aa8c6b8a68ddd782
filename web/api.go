package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"whyhook/internal/session"
	"whyhook/store"
)

const apiRoot = "/api/v1/webhooks"

func (s *Server) apiRoutes() routes {
	return routes{
		apiRoot + "/endpoints":                    {"GET": s.listEndpoints, "POST": s.addEndpoint},
		apiRoot + "/endpoints/{id}":               {"GET": s.getEndpoint, "PATCH": s.editEndpoint, "DELETE": s.removeEndpoint},
		apiRoot + "/endpoints/{id}/rotate-secret": {"POST": s.rotateSecret},
		apiRoot + "/endpoints/{id}/test":          {"POST": s.sending(s.testEndpoint)},
		apiRoot + "/endpoints/{id}/disable":       {"POST": s.disableEndpoint},
		apiRoot + "/deliveries":                   {"GET": s.listDeliveries},
		apiRoot + "/deliveries/{id}":              {"GET": s.getDelivery},
		apiRoot + "/deliveries/{id}/replay":       {"POST": s.sending(s.replayDelivery)},
	}
}

// itemPage is one page of a list.
type itemPage[T any] struct {
	Items      []T     `json:"items"`
	NextCursor *string `json:"nextCursor"`
}

func (s *Server) listEndpoints(w http.ResponseWriter, _ *http.Request) error {
	return reply(w, itemPage[session.Endpoint]{Items: s.session.Endpoints()}, nil)
}

func (s *Server) addEndpoint(w http.ResponseWriter, r *http.Request) error {
	var change session.EndpointChange
	if err := readJSON(r, &change); err != nil {
		return err
	}
	endpoint, err := s.session.AddEndpoint(change)
	if err != nil {
		return err
	}
	w.Header().Set("Location", fmt.Sprintf("%s/endpoints/%d", apiRoot, endpoint.ID))
	return writeJSON(w, http.StatusCreated, endpoint)
}

func (s *Server) getEndpoint(w http.ResponseWriter, r *http.Request) error {
	endpoint, err := s.session.Endpoint(r.PathValue("id"))
	return reply(w, endpoint, err)
}

func (s *Server) editEndpoint(w http.ResponseWriter, r *http.Request) error {
	var change session.EndpointChange
	if err := readJSON(r, &change); err != nil {
		return err
	}
	endpoint, err := s.session.EditEndpoint(r.PathValue("id"), change)
	return reply(w, endpoint, err)
}

func (s *Server) removeEndpoint(w http.ResponseWriter, r *http.Request) error {
	if err := s.session.RemoveEndpoint(r.PathValue("id")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) rotateSecret(w http.ResponseWriter, r *http.Request) error {
	endpoint, err := s.session.RotateSecret(r.PathValue("id"))
	return reply(w, endpoint, err)
}

func (s *Server) testEndpoint(w http.ResponseWriter, r *http.Request) error {
	delivery, err := s.session.TestEndpoint(r.Context(), r.PathValue("id"))
	return reply(w, delivery, err)
}

func (s *Server) disableEndpoint(w http.ResponseWriter, r *http.Request) error {
	endpoint, err := s.session.EditEndpoint(r.PathValue("id"), session.EndpointChange{Disabled: new(true)})
	return reply(w, endpoint, err)
}

func (s *Server) listDeliveries(w http.ResponseWriter, r *http.Request) error {
	filter, size, err := s.readListQuery(r.URL.RawQuery)
	if err != nil {
		return err
	}
	items, more, err := s.listPage(r.Context(), filter, size)
	page := itemPage[session.Delivery]{Items: items}
	if more != 0 {
		page.NextCursor = new(cursorPrefix + strconv.FormatInt(more, 10))
	}
	return reply(w, page, err)
}

func (s *Server) deliveryID(r *http.Request) (int64, error) {
	return s.session.ResolveID(r.Context(), r.PathValue("id"))
}

func (s *Server) getDelivery(w http.ResponseWriter, r *http.Request) error {
	id, err := s.deliveryID(r)
	if err != nil {
		return err
	}
	detail, err := s.session.Detail(r.Context(), id, false)
	if err != nil {
		return err
	}
	return reply(w, detail.Delivery, nil)
}

// replayRequest is the optional body of a replay.
type replayRequest struct {
	To     string `json:"to"`
	Reason string `json:"reason"`
	Resign *bool  `json:"resign"` // absent: only where a genuine signature has gone stale
	NewID  bool   `json:"newId"`
	DryRun bool   `json:"dryRun"`
}

func (s *Server) replay(r *http.Request, onlySettled bool) (*session.Replayed, error) {
	id, err := s.deliveryID(r)
	if err != nil {
		return nil, err
	}
	var body replayRequest
	if err := readJSON(r, &body); err != nil {
		return nil, err
	}
	options := session.ReplayOptions{To: body.To, Reason: body.Reason, NewID: body.NewID, DryRun: body.DryRun, OnlySettled: onlySettled}
	switch {
	case body.Resign == nil:
		options.Resign = session.ResignWhenNeeded
	case *body.Resign:
		options.Resign = session.Resign
	}
	return s.session.Replay(r.Context(), session.Subject{ID: id}, options)
}

func (s *Server) replayDelivery(w http.ResponseWriter, r *http.Request) error {
	replayed, err := s.replay(r, true)
	if err != nil {
		return err
	}
	if replayed.Exchange.QueuedAt.IsZero() { // A dry run has not failed.
		replayed.Exchange.State = store.Pending
	}
	return reply(w, struct {
		session.Delivery
		Replay   session.Attempt `json:"replay"`
		Warnings []string        `json:"warnings,omitempty"`
	}{replayed.Delivery, replayed.Exchange.Attempt, replayed.Warnings}, nil)
}

// readJSON reads an object of known fields. With no body, it leaves into as it is.
func readJSON[T any](r *http.Request, into *T) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
		return refuse(http.StatusBadRequest, "the field %q cannot be a JSON %s", mistyped.Field, mistyped.Value)
	} else if ok {
		return refuse(http.StatusBadRequest, "the body must be a JSON object")
	} else if err != nil && !errors.Is(err, io.EOF) {
		return refuse(http.StatusBadRequest, "cannot read the body as JSON: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return refuse(http.StatusBadRequest, "the body goes on after its JSON object")
	}
	return nil
}

func reply[T any](w http.ResponseWriter, value T, err error) error {
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, value)
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	write(w, status, "application/json", append(body, '\n'))
	return nil
}

func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // It fails only if the client has gone.
}
