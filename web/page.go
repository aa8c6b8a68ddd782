package web

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"whyhook/internal/session"
)

// pageRoutes give the page's script its pieces, as HTML. They are no part of the API.
func (s *Server) pageRoutes() routes {
	return routes{
		"/page/changes":                {"GET": s.changes},
		"/page/overview":               {"GET": s.overview},
		"/page/deliveries/{id}":        {"GET": s.detail},
		"/page/deliveries/{id}/replay": {"POST": s.sending(s.replayFromPage)},
		"/page/deliveries/{id}/plan":   {"POST": s.planProbe},
		"/page/deliveries/{id}/probe":  {"POST": s.sending(s.runProbe)},
		"/page/deliveries/{id}/share":  {"GET": s.share},
	}
}

// changes writes a line at once, and then whenever the page should look again.
func (s *Server) changes(w http.ResponseWriter, r *http.Request) error {
	changed, cancel := s.session.Subscribe()
	defer cancel()
	w.Header().Set("Content-Type", "text/plain")
	for r.Method == http.MethodGet {
		sendLine(w, "changed")
		select {
		case <-changed:
		case <-time.After(noticeLife / 2):
		case <-r.Context().Done():
			return nil
		}
	}
	return nil
}

// sendLine ignores a client that has gone: its request's context says so.
func sendLine(w http.ResponseWriter, line string) {
	_, _ = io.WriteString(w, line+"\n")
	_ = http.NewResponseController(w).Flush()
}

const (
	listSize   = 100
	noticeLife = time.Minute
)

// overview is all of the page but the delivery that is open.
type overview struct {
	session.Status
	Total, Failures int64
	Deliveries      []session.Delivery
	QueryError      string
	Paged           bool  // this is not the newest page
	Newer, Older    int64 // each page's "before"; 0 is the newest page, or no older one
}

func (s *Server) overview(w http.ResponseWriter, r *http.Request) (err error) {
	ctx, params := r.Context(), r.URL.Query()
	view := overview{Status: s.session.Status()}
	if time.Since(view.NoticeAt) > noticeLife {
		view.Notice = ""
	}
	if view.Total, view.Failures, err = s.session.Count(ctx); err != nil {
		return err
	}
	query := session.ParseQuery(params.Get("q"))
	query.Failures = params.Get("failures") != ""
	filter, err := s.session.Filter(query)
	if err != nil {
		view.QueryError = err.Error()
		return render(w, http.StatusOK, "overview.html", view)
	}
	if before, _ := strconv.ParseInt(params.Get("before"), 10, 64); before > 0 {
		newer := filter
		newer.AfterID, newer.OldestFirst = before-1, true
		ids, err := s.session.Find(ctx, newer, listSize+1)
		if err != nil {
			return err
		}
		if filter.BeforeID, view.Paged = before, true; len(ids) > listSize {
			view.Newer = ids[listSize]
		}
	}
	if view.Deliveries, view.Older, err = s.listPage(ctx, filter, listSize); err != nil {
		return err
	}
	return render(w, http.StatusOK, "overview.html", view)
}

// detailView is one tab of one delivery.
type detailView struct {
	*session.Detail
	Tab, Form string
	Revealed  bool
}

func (s *Server) detail(w http.ResponseWriter, r *http.Request) error {
	id, err := s.deliveryID(r)
	if err != nil {
		return err
	}
	// The page asks after every change to the record, and a body may be 32 MiB: say cheaply if this one is as it was.
	described, err := s.session.Describe(r.Context(), []int64{id})
	if err != nil {
		return err
	}
	state, err := json.Marshal(described)
	if err != nil {
		return err
	}
	version := fmt.Sprintf(`"%x"`, sha256.Sum256(append(state, r.URL.RawQuery...)))
	if w.Header().Set("ETag", version); r.Header.Get("If-None-Match") == version {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	params := r.URL.Query()
	view := detailView{Tab: params.Get("tab"), Form: params.Get("form"), Revealed: params.Get("reveal") != ""}
	if view.Detail, err = s.session.Detail(r.Context(), id, view.Revealed); err != nil {
		return err
	}
	return render(w, http.StatusOK, "detail.html", view)
}
