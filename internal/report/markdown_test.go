package report

import (
	"bytes"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"

	"whyhook/internal/report/reporttest"
	"whyhook/internal/session"
)

func TestASendersTextStaysInsideCode(t *testing.T) {
	ticket := shareAll(t, reporttest.StartHostile(t), session.ShareOptions{}, 1)["x.md"]
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(ticket))
	inSpans, rows := 0, 0
	must(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		switch node := node.(type) {
		case *ast.RawHTML, *ast.Link, *ast.AutoLink, *ast.Image:
			t.Errorf("the ticket has a %s", node.Kind())
		case *ast.HTMLBlock:
			if node.NextSibling() != nil {
				t.Error("the ticket has HTML before its closing comment")
			}
		case *tables.TableRow:
			rows++
		case *ast.Text:
			if !entering || !bytes.Contains(node.Value(ticket), []byte("hacked")) {
				break
			}
			if inSpans++; node.Parent().Kind() != ast.KindCodeSpan {
				t.Errorf("%q is outside code", node.Value(ticket))
			}
		}
		return ast.WalkContinue, nil
	}))
	// The event, the URL and two attempts' answers. Each of the three rows is entered and left.
	if inSpans != 4 || rows != 2*3 || strings.ContainsAny(string(ticket), "\x1b\u202e") {
		t.Errorf("%d spans and %d rows in:\n%s", inSpans, rows/2, ticket)
	}
}
