package web

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/internal/hooktest"
	"whyhook/internal/report/reporttest"
	"whyhook/internal/session"
	"whyhook/store"
)

func TestOpenAPIListsTheServersOperations(t *testing.T) {
	s := serve(t, reporttest.Open(t))
	spec, err := specification()
	must(t, err)
	var described, served []string
	for path, item := range spec.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+spec.Servers[0].URL+path)
		}
	}
	for path, methods := range s.apiRoutes() {
		for method := range maps.Keys(methods) {
			served = append(served, method+" "+path)
		}
	}
	slices.Sort(described)
	if slices.Sort(served); !slices.Equal(described, served) || len(served) != 11 {
		t.Errorf("described: %q\nserved: %q", described, served)
	}
	for _, param := range spec.Paths.Value("/deliveries").Get.Parameters {
		s.call(200, "GET /deliveries?"+param.Value.Name+"=", "")
	}
	if _, got := s.send("GET "+apiRoot+"/openapi.json", "", "Authorization: "); !bytes.Contains(got.body, []byte(`"openapi"`)) {
		t.Errorf("openapi.json is served as %d %s", got.status, got.body)
	}
}

func TestAnEndpointsLife(t *testing.T) {
	s, handler := serve(t, reporttest.Start(t, accepting)), hooktest.NewHandler(t)
	added := s.call(201, "POST /endpoints", `{"url":"http://`+handler.Addr+`/in","events":["a.v1"],"provider":"cogneris"}`)
	first := as[session.Endpoint](t, added).SigningSecret
	path := strings.TrimPrefix(added.header.Get("Location"), apiRoot)
	if edited := as[session.Endpoint](t, s.call(200, "PATCH "+path, `{"name":"billing"}`)); edited.Name != "billing" || edited.Events[0] != "a.v1" {
		t.Errorf("after PATCH: %+v", edited)
	}
	s.call(409, "POST /endpoints", `{"url":"http://`+handler.Addr+`","name":"billing"}`)

	before := as[session.Delivery](t, s.call(200, "POST "+path+"/test", ""))
	rotated := as[session.Endpoint](t, s.call(200, "POST "+path+"/rotate-secret", ""))
	if !rotated.Rotating || rotated.SigningSecret == first {
		t.Errorf("after a rotation: %+v", rotated)
	}
	if test := as[session.Delivery](t, s.call(200, "POST "+path+"/test", "")); test.State != store.Delivered || test.EventType != "com.cogneris.webhook.test.v1" {
		t.Errorf("the test delivery: %+v", test)
	}
	if as[session.Endpoint](t, s.call(200, "GET "+path, "")).Rotating {
		t.Error("a test that passed did not end the rotation")
	}
	for _, read := range []string{"/endpoints", path, "/deliveries", "/deliveries/last"} {
		if body := string(s.call(200, "GET "+read, "").body); strings.Contains(body, first) || strings.Contains(body, rotated.SigningSecret) {
			t.Errorf("%s reads a secret back", read)
		}
	}

	replay := fmt.Sprintf("POST /deliveries/%d/replay", before.ID)
	s.call(200, replay, "")
	sent, replayed := handler.Got()[0].Header, handler.Got()[2].Header
	if replayed.Get("Cogneris-Webhook-Id") != sent.Get("Cogneris-Webhook-Id") || replayed.Get("Cogneris-Webhook-Attempt-Id") == sent.Get("Cogneris-Webhook-Attempt-Id") {
		t.Errorf("a replay must keep the delivery's id, and have its own attempt id: %v, then %v", sent, replayed)
	}
	if page := as[itemPage[session.Delivery]](t, s.call(200, "GET /deliveries?EndpointId=billing", "")); len(page.Items) != 2 {
		t.Errorf("the endpoint has %d deliveries", len(page.Items))
	}

	s.call(200, "POST "+path+"/disable", "")
	s.call(409, replay, "")
	s.call(409, "POST "+path+"/test", "")
	s.call(204, "DELETE "+path, "")
	for _, gone := range []string{"GET %s", "PATCH %s", "DELETE %s", "POST %s/test", "POST %s/disable", "POST %s/rotate-secret"} {
		s.call(404, fmt.Sprintf(gone, path), "")
	}
}

func TestReplay(t *testing.T) {
	s, handler := serve(t, reporttest.Open(t)), hooktest.NewHandler(t)
	s.Forward(session.ListenOptions{Target: handler.Addr})
	handler.Answer(hooktest.Status(http.StatusBadRequest))
	sent := hooktest.Stripe("/", `{"type":"a"}`, reporttest.Secret, time.Now().Add(-time.Minute))
	s.Deliver(sent)
	handler.Answer(hooktest.Status(http.StatusOK))

	s.call(200, "POST /deliveries/1/replay", `{"dryRun":true}`)
	d := as[session.Delivery](t, s.call(200, "POST /deliveries/1/replay", "\ufeff"+`{"reason":"fixed"}`))
	if last := d.Attempts[len(d.Attempts)-1]; d.State != store.Delivered || last.Number != 2 || last.Reason != "fixed" || last.By == "" {
		t.Errorf("after a replay: %+v", d)
	}
	s.call(200, "POST /deliveries/1/replay", `{"resign":true}`)
	if got := handler.Got(); string(got[1].Raw()) != sent || string(got[2].Raw()) == sent {
		t.Errorf("an exact replay sent %q, and a re-signed one %q", got[1].Raw(), got[2].Raw())
	}

	handler.Stop()
	s.Deliver(reporttest.GitHub("push", "/", "{}"))
	s.call(409, "POST /deliveries/2/replay", "")
	s.call(404, "POST /deliveries/3/replay", "")
}

func TestFilters(t *testing.T) {
	s := serve(t, reporttest.Start(t, reporttest.Reserializing))
	s.Deliver(reporttest.GitHub("push", "/", `{"a":"Needle"}`))
	s.Deliver(reporttest.GitHub("issues", "/", `{ }`))
	s.Deliver(strings.Replace(reporttest.GitHub("push", "/", "{}\n"), "{}\n", "{} ", 1))
	if d := as[session.Delivery](t, s.call(200, "GET /deliveries/3", "")); d.Signature != finding.Fail || len(d.Findings) == 0 {
		t.Errorf("delivery 3: %+v", d)
	}
	hourAgo := url.QueryEscape(time.Now().Add(-time.Hour).Format(time.RFC3339))
	for query, want := range map[string]string{
		"": "[3 2 1]", "State=failed": "[3 2]", "state=Delivered": "[1]", "EventType=push": "[3 1]", "EventType=push&State=failed": "[3]",
		"EventType=none": "[]", "EndpointId=7": "[]", "CreatedFrom=" + hourAgo: "[3 2 1]", "CreatedTo=" + hourAgo: "[]",
		"Signature=fail": "[3]", "Provider=stripe": "[]", "Search=needle": "[1]", "PageSize=3": "[3 2 1]", "PageSize=100000": "[3 2 1]",
	} {
		page := as[itemPage[session.Delivery]](t, s.call(200, "GET /deliveries?"+query, ""))
		if got := fmt.Sprint(ids(page.Items)); got != want || page.NextCursor != nil {
			t.Errorf("%q: got %s and the cursor %v, want %s", query, got, page.NextCursor, want)
		}
	}
}

func ids(deliveries []session.Delivery) (all []int64) {
	for _, d := range deliveries {
		all = append(all, d.ID)
	}
	return all
}

func TestTheCursorHoldsWhileDeliveriesArrive(t *testing.T) {
	s := serve(t, reporttest.Start(t, accepting))
	deliver := func() { s.Deliver(reporttest.GitHub("push", "/", "{}")) }
	for range 7 {
		deliver()
	}
	var seen []int64
	for cursor := new(""); cursor != nil; deliver() {
		page := as[itemPage[session.Delivery]](t, s.call(200, "GET /deliveries?PageSize=2&Cursor="+*cursor, ""))
		seen, cursor = append(seen, ids(page.Items)...), page.NextCursor
	}
	if fmt.Sprint(seen) != "[7 6 5 4 3 2 1]" {
		t.Errorf("the pages held %v", seen)
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	s := serve(t, reporttest.Open(t))
	for _, c := range []struct {
		status            int
		line, body, cause string
	}{
		{400, "GET /deliveries?State=faild", "", "failed"},
		{400, "GET /deliveries?Stat=failed", "", `"Stat"`},
		{400, "GET /deliveries?State=failed&State=pending", "", "more than once"},
		{400, "GET /deliveries?CreatedFrom=soon", "", "not a time"},
		{400, "GET /deliveries?PageSize=0", "", "PageSize"},
		{400, "GET /deliveries?Cursor=12", "", "nextCursor"},
		{400, "GET /deliveries?Cursor=before-0", "", "nextCursor"},
		{400, "GET /deliveries?State=%zz", "", "%zz"},
		{404, "GET /deliveries/1", "", "nothing is recorded"},
		{404, "GET /deliveries/one", "", "not a delivery's id"},
		{400, "POST /endpoints", "", "url"},
		{400, "POST /endpoints", "{", "JSON"},
		{400, "POST /endpoints", "[]", "object"},
		{400, "POST /endpoints", `{"url":"1"} {}`, "goes on"},
		{400, "POST /endpoints", `{"url":"ftp://localhost"}`, "ftp"},
		{400, "POST /endpoints", `{"url":"1","event":["a"]}`, `"event"`},
		{400, "POST /endpoints", `{"url":"1","events":"a"}`, `"events"`},
		{400, "POST /endpoints", `{"url":"1","provider":"strype"}`, "stripe"},
		{413, "POST /endpoints", strings.Repeat(" ", maxRequestBody+1), "1 MiB"},
	} {
		if p := as[problem](t, s.call(c.status, c.line, c.body)); p.Status != c.status || !strings.Contains(p.Detail, c.cause) {
			t.Errorf("%s %.50s: %+v does not name %s", c.line, c.body, p, c.cause)
		}
	}
	if _, got := s.send("PUT "+apiRoot+"/endpoints", ""); as[problem](t, got).Status != 405 || got.header.Get("Allow") != "GET, POST" {
		t.Errorf("PUT: %v %s", got.header, got.body)
	}
	for _, path := range []string{apiRoot + "/nothing", "/static/nothing.js", "/static/..%2ftemplates%2fshell.html"} {
		if _, got := s.send("GET "+path, ""); as[problem](t, got).Status != 404 {
			t.Errorf("%s: %s", path, got.body)
		}
	}
	if len(s.Endpoints()) != 0 {
		t.Error("a refused request added an endpoint")
	}
}
