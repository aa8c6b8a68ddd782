package web

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"whyhook/internal/session"
)

const (
	defaultPageSize = 50
	maxPageSize     = 500
	// A cursor holds the last id shown. Ids only rise and pages go back in time, so arrivals never shift a page.
	cursorPrefix = "before-"
)

// listPage returns the newest matching deliveries and, if there are older ones, the next page's BeforeID.
func (s *Server) listPage(ctx context.Context, filter session.Filter, size int) (items []session.Delivery, next int64, err error) {
	ids, err := s.session.Find(ctx, filter, size+1)
	if err != nil {
		return nil, 0, err
	}
	if len(ids) > size {
		ids, next = ids[:size], ids[size-1]
	}
	items, err = s.session.Describe(ctx, ids)
	return items, next, err
}

// readListQuery takes names in any letter case. It refuses an unknown one, since a
// misspelt filter would select everything.
func (s *Server) readListQuery(rawQuery string) (filter session.Filter, size int, err error) {
	var query session.Query
	var pageSize, cursor string
	fields := map[string]*string{
		"endpointid": &query.Endpoint, "state": &query.State, "eventtype": &query.Event, "createdfrom": &query.Since, "createdto": &query.Until,
		"signature": &query.Signature, "provider": &query.Provider, "search": &query.Search, "pagesize": &pageSize, "cursor": &cursor,
	}
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return filter, 0, refuse(http.StatusBadRequest, "cannot read the query: %v", err)
	}
	for name, given := range values {
		field := fields[strings.ToLower(name)]
		if field == nil {
			return filter, 0, refuse(http.StatusBadRequest, "unknown parameter %q; use EndpointId, State, EventType, CreatedFrom, CreatedTo, "+
				"Signature, Provider, Search, PageSize or Cursor", name)
		} else if len(given) > 1 || *field != "" {
			return filter, 0, refuse(http.StatusBadRequest, "the parameter %q is given more than once", name)
		}
		*field = given[0]
	}
	if filter, err = s.session.Filter(query); err != nil {
		return filter, 0, err
	}
	if size = defaultPageSize; pageSize != "" {
		if size, err = strconv.Atoi(pageSize); err != nil || size < 1 {
			return filter, 0, refuse(http.StatusBadRequest, "PageSize %q is not a number from 1 to %d", pageSize, maxPageSize)
		}
	}
	if cursor != "" {
		id, ok := strings.CutPrefix(cursor, cursorPrefix)
		if filter.BeforeID, err = strconv.ParseInt(id, 10, 64); !ok || err != nil || filter.BeforeID < 1 {
			return filter, 0, refuse(http.StatusBadRequest, "Cursor %q is not the nextCursor of an earlier page", cursor)
		}
	}
	return filter, min(size, maxPageSize), nil
}
