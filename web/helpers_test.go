package web

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"whyhook/internal/report/reporttest"
	"whyhook/internal/session"
)

var must = reporttest.Must

// site is a project with its server.
type site struct {
	*reporttest.Project
	*Server
	t testing.TB
}

func serve(t testing.TB, p *reporttest.Project) *site {
	t.Helper()
	listener, err := session.BindWeb("127.0.0.1:0")
	must(t, err)
	s := &site{p, New(p.Session, listener), t}
	reporttest.Background(t, s.Serve)
	return s
}

func accepting(http.ResponseWriter, *http.Request) {}

var specification = sync.OnceValues(func() (*openapi3.T, error) {
	file, err := files.ReadFile("openapi.json")
	if err != nil {
		return nil, err
	}
	return openapi3.NewLoader().LoadFromData(file)
})

var router = sync.OnceValues(func() (routers.Router, error) {
	spec, err := specification()
	if err != nil {
		return nil, err
	}
	return legacy.NewRouter(spec) // It validates the file.
})

type answer struct {
	status int
	header http.Header
	body   []byte
}

// send makes a request with the token, unless a header line replaces it.
func (s *site) send(line, body string, headers ...string) (*http.Request, answer) {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL()+path, strings.NewReader(body))
	must(s.t, err)
	request.Header.Set("Authorization", "Bearer "+s.Token())
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	must(s.t, err)
	return request, answer{response.StatusCode, response.Header, content}
}

// call is send for an operation of the API. The answer must have this status, and be as openapi.json says.
func (s *site) call(status int, line, body string, headers ...string) answer {
	s.t.Helper()
	request, got := s.send(strings.Replace(line, " ", " "+apiRoot, 1), body, headers...)
	if got.status != status {
		s.t.Fatalf("%s: got %d, want %d: %.300s", line, got.status, status, got.body)
	}
	operations, err := router()
	must(s.t, err)
	request.URL.Scheme, request.URL.Host = "", ""
	route, params, err := operations.FindRoute(request)
	must(s.t, err)
	must(s.t, openapi3filter.ValidateResponse(s.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: params, Route: route},
		Status:                 got.status, Header: got.header, Body: io.NopCloser(bytes.NewReader(got.body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true},
	}))
	return got
}

func as[T any](t testing.TB, got answer) (value T) {
	t.Helper()
	must(t, json.Unmarshal(got.body, &value))
	return value
}
