package scheme

import (
	"crypto"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"whyhook/tunnel/wire"
)

// routine is the code for what a scheme file cannot say. Every hook is optional.
type routine struct {
	read      func(*Claim)                                      // completes a claim
	draft     func(*Steps)                                      // completes the right steps, before any mistake
	seal      func(*Steps) error                                // derives what is signed from the final steps
	finish    func(*wire.Request, Steps) (*wire.Request, error) // runs once the signature is in place
	otherURLs func(url string) []string                         // the provider's verifier tries these too
	covers    func(*rule, PartKind) bool                        // what is signed without being in the rule's content
	algorithm func(Key) Algorithm                               // where the key decides it
}

func routineNamed(name string) (routine, bool) {
	switch name {
	case "":
		return routine{}, true
	case "twilio":
		return routine{read: readTwilio, draft: draftTwilio, seal: sealTwilio, otherURLs: twilioURLs}, true
	case "adyen":
		return routine{read: readAdyen, finish: finishAdyen}, true
	case "braintree":
		return routine{read: readBraintree, draft: draftBraintree}, true
	case "contentful":
		return routine{read: func(c *Claim) { draftContentful(&c.Steps) }, seal: sealContentful, covers: always(PartBody, PartURL, PartTimestamp)}, true
	case "plivo":
		return routine{read: func(c *Claim) { draftPlivo(&c.Steps) }, draft: draftPlivo, covers: always(PartForm, PartURL)}, true
	case "basic":
		return routine{read: readBasic, seal: sealBasic}, true
	case "jwt":
		return routine{read: readJWT, seal: sealJWT, covers: jwtCovers}, true
	case "rfc9421":
		return routine{read: readRFC9421, seal: sealRFC9421, algorithm: rfc9421Algorithm, covers: always(PartBody, PartURL, PartTimestamp)}, true
	}
	return routine{}, false
}

func always(kinds ...PartKind) func(*rule, PartKind) bool {
	return func(_ *rule, kind PartKind) bool { return slices.Contains(kinds, kind) }
}

func (r *rule) algorithmFor(key Key) Algorithm {
	if r.routine.algorithm != nil {
		return r.routine.algorithm(key)
	}
	return r.Algorithm
}

// Twilio signs a form with the URL. Any other body is hashed into the URL's query.
const twilioBodyHash = "bodySHA256"

func readTwilio(c *Claim) {
	digest, ok := lookupParam(splitURL(c.URL).query, twilioBodyHash)
	if !ok {
		digest, ok = lookupParam(c.Request.Query(), twilioBodyHash)
	}
	if ok {
		c.Content, c.bodyHash = Content{{Kind: PartURL}}, &bodyHash{crypto.SHA256, Hex, digest}
	}
}

func hashesForTwilio(req *wire.Request) bool {
	_, hashed := lookupParam(req.Query(), twilioBodyHash)
	return hashed || len(req.Body()) > 0 && req.Header.MediaType() != formType
}

func draftTwilio(st *Steps) {
	if hashesForTwilio(st.Request) {
		st.Content = Content{{Kind: PartURL}}
	}
}

func sealTwilio(st *Steps) error {
	if !hashesForTwilio(st.Request) {
		return nil
	}
	digest := bodyHash{hash: crypto.SHA256, encoding: Hex}.of(st.Body)
	// A URL without the query that the request has is a mistake to keep.
	if strings.Contains(st.URL, "?") || st.Request.Query() == "" {
		st.URL = withQueryParam(st.URL, twilioBodyHash, digest)
	}
	return st.put(place{inQuery, twilioBodyHash}, digest)
}

// twilioURLs returns the URL with and without its port, and with its query encoded again.
func twilioURLs(given string) []string {
	u := splitURL(given)
	ports, queries := []string{"", u.port}, []string{u.query}
	if u.port == "" {
		ports[1] = u.usualPort()
	}
	if u.query != "" {
		var pairs []string
		for _, p := range parseParams(u.query) {
			pairs = append(pairs, escapeExcept(p.name, "!'()*")+"="+escapeExcept(p.value, "!'()*"))
		}
		queries = slices.Compact(append(queries, strings.Join(pairs, "&")))
	}
	var others []string
	u.path = u.rootedPath()
	for _, u.query = range queries {
		for _, u.port = range ports {
			if other := u.String(); other != given {
				others = append(others, other)
			}
		}
	}
	return others
}

// Adyen signs each item of a batch apart. Its file describes the first.
const (
	adyenItems    = "notificationItems"
	maxAdyenItems = 100
)

func adyenItem(st Steps, item int) (Steps, place) {
	move := func(at place) place {
		at.name = strings.Replace(at.name, adyenItems+".0.", adyenItems+"."+strconv.Itoa(item)+".", 1)
		return at
	}
	st.Content = slices.Clone(st.Content)
	for i := range st.Content {
		st.Content[i].place = move(st.Content[i].place)
	}
	return st, move(st.rule.In)
}

func countAdyenItems(body []byte) int {
	items, count := gjson.GetBytes(body, adyenItems), 0
	if items.IsArray() {
		items.ForEach(func(_, _ gjson.Result) bool {
			count++
			return count <= maxAdyenItems
		})
	}
	return count
}

func readAdyen(c *Claim) {
	count := countAdyenItems(c.Body)
	if count > maxAdyenItems {
		c.malformed(fmt.Sprintf("is in a batch of more than %d items", maxAdyenItems))
		return
	}
	if count < 2 {
		return
	}
	withinItem := strings.TrimPrefix(c.rule.In.name, adyenItems+".0.")
	for i, item := range gjson.GetBytes(c.Body, adyenItems).Array()[1:] {
		st, _ := adyenItem(c.Steps, i+1)
		c.companions = append(c.companions, Claim{Steps: st, Signatures: []string{item.Get(withinItem).Str}})
	}
}

func finishAdyen(req *wire.Request, first Steps) (*wire.Request, error) {
	for item := 1; item < min(countAdyenItems(req.Body()), maxAdyenItems); item++ {
		st, at := adyenItem(first, item)
		digest, err := st.Digest()
		if err != nil {
			return nil, err
		}
		if req, err = at.set(req, digest, whySigned); err != nil {
			return nil, err
		}
	}
	return req, nil
}

// Braintree puts the account's public key and "|" before each digest.
func readBraintree(c *Claim) {
	for i, pair := range c.Signatures {
		c.Signatures[i] = pair[strings.IndexByte(pair, '|')+1:]
	}
}

func draftBraintree(st *Steps) {
	st.Prefix = "public_key|"
	old, _ := st.rule.In.get(st.Request)
	if account, _, ok := strings.Cut(old, "|"); ok {
		st.Prefix = account + "|"
	}
}

const contentfulSignedHeaders = "X-Contentful-Signed-Headers"

// draftContentful signs the method, the path, the headers that the request lists, and the body.
func draftContentful(st *Steps) {
	u := splitURL(st.URL)
	path := escapeExcept(u.rootedPath()+tagged("?", escapeExcept(u.query, "!'()*")), "!'()*;/?:@&=+$,#")
	names := strings.SplitN(strings.ToLower(st.Request.Header.Get(contentfulSignedHeaders)), ",", maxComponents)
	slices.Sort(names)
	var lines []string
	for _, name := range slices.Compact(names) {
		if value, ok := st.Request.Header.Lookup(name); ok {
			lines = append(lines, name+":"+value)
		}
	}
	st.Content = Content{{Kind: PartMethod}, {Text: "\n" + path + "\n" + strings.Join(lines, ";") + "\n"}, {Kind: PartBody}}
}

func sealContentful(st *Steps) (err error) {
	if !st.Request.Header.Has(contentfulSignedHeaders) {
		err = st.put(place{inHeader, contentfulSignedHeaders}, "x-contentful-signed-headers,x-contentful-timestamp")
	}
	if err == nil {
		draftContentful(st)
	}
	return err
}

// draftPlivo signs the URL with its query sorted, then the form, then the nonce.
func draftPlivo(st *Steps) {
	st.Content = Content{{Kind: PartURL, filter: "sorted"}}
	if len(st.Body) > 0 {
		joint := "?"
		if splitURL(st.URL).query != "" {
			joint = "."
		}
		st.Content = append(st.Content, Part{Text: joint}, Part{Kind: PartForm})
	}
	st.Content = append(st.Content, Part{Text: "."}, Part{Kind: PartID})
}

func withSortedQuery(u address) string {
	var pairs []string
	for _, p := range sortedParams(u.query) {
		pairs = append(pairs, p.name+"="+p.value)
	}
	u.query = strings.Join(pairs, "&")
	return u.String()
}

// readBasic takes either "user:password" or the password alone as the secret.
func readBasic(c *Claim) {
	if c.Problem != nil {
		return
	}
	credentials, err := base64.StdEncoding.DecodeString(c.Signatures[0])
	_, password, ok := strings.Cut(string(credentials), ":")
	if err != nil || !ok {
		c.malformed("is not base64 of user:password")
		return
	}
	c.Signatures = []string{string(credentials), password}
}

func sealBasic(st *Steps) error {
	user := "whyhook"
	if old := st.rule.claim(Message{Request: st.Request}); old.Problem == nil {
		user, _, _ = strings.Cut(old.Signatures[0], ":")
	}
	if st.Encoding = Base64; !slices.Contains(st.Key.Bytes, ':') {
		st.Key.Bytes = append([]byte(user+":"), st.Key.Bytes...)
	}
	return nil
}
