package scheme

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
)

// HTTP Message Signatures list what they sign in Signature-Input, under a label.
var (
	signatureInput = place{inHeader, "Signature-Input"}
	contentDigest  = place{inHeader, "Content-Digest"}
)

func rfc9421Algorithm(key Key) Algorithm {
	switch public := key.Public.(type) {
	case ed25519.PublicKey:
		return Algorithm{Kind: Ed25519}
	case *rsa.PublicKey:
		return Algorithm{RSAPSS, crypto.SHA512}
	case *ecdsa.PublicKey:
		if public.Params().BitSize == 384 {
			return Algorithm{ECDSARaw, crypto.SHA384}
		}
		return Algorithm{ECDSARaw, crypto.SHA256}
	}
	return Algorithm{HMAC, crypto.SHA256}
}

func readRFC9421(c *Claim) {
	if !c.Request.Header.Has(signatureInput.name) {
		c.lacks(signatureInput)
	}
	inputs, inputErr := httpsfv.UnmarshalDictionary(c.Request.Header.Values(signatureInput.name))
	signatures, err := httpsfv.UnmarshalDictionary(c.Request.Header.Values(c.rule.In.name))
	if err != nil || inputErr != nil {
		c.malformed("or Signature-Input is not a structured dictionary")
	}
	if c.Signatures = nil; c.Problem != nil {
		return
	}
	var claims []Claim
	cause := errors.New("has no label that Signature-Input has")
	for _, label := range inputs.Names()[:min(len(inputs.Names()), maxSignatures)] {
		input, _ := inputs.Get(label)
		signature, ok := bytesMember(signatures, label)
		list, isList := input.(httpsfv.InnerList)
		if !ok || !isList {
			continue
		}
		labelled := *c
		labelled.Signatures = []string{Base64.Encode(signature)}
		if err := labelled.readInput(list); err != nil {
			cause = err
			continue
		}
		// An RSA key does not say which of the two paddings it is used with.
		older := labelled
		older.Algorithm = Algorithm{RSA, crypto.SHA256}
		claims = append(claims, labelled, older)
	}
	if len(claims) == 0 {
		c.malformed(cause.Error())
		return
	}
	*c = claims[0]
	c.alternatives = claims[1:]
}

func bytesMember(dictionary *httpsfv.Dictionary, name string) ([]byte, bool) {
	member, _ := dictionary.Get(name)
	item, _ := member.(httpsfv.Item)
	value, ok := item.Value.([]byte)
	return value, ok
}

func (c *Claim) readInput(list httpsfv.InnerList) (err error) {
	if c.Content, err = signatureBase(&c.Steps, list); err != nil {
		return err
	}
	if created, ok := list.Params.Get("created"); ok {
		seconds, _ := created.(int64)
		c.Timestamp = strconv.FormatInt(seconds, 10)
		c.Time = time.Unix(seconds, 0)
	}
	if expires, ok := list.Params.Get("expires"); ok {
		seconds, _ := expires.(int64)
		c.expires = time.Unix(seconds, 0)
	}
	if !listsDigest(list) {
		return nil
	}
	if digests, err := httpsfv.UnmarshalDictionary(c.Request.Header.Values(contentDigest.name)); err == nil {
		for _, hash := range []crypto.Hash{crypto.SHA512, crypto.SHA256} {
			if sum, ok := bytesMember(digests, strings.ToLower(hash.String())); ok {
				c.bodyHash = &bodyHash{hash, Base64, Base64.Encode(sum)}
				return nil
			}
		}
	}
	return errors.New("covers a Content-Digest that has neither sha-256 nor sha-512")
}

func listsDigest(list httpsfv.InnerList) bool {
	return slices.ContainsFunc(list.Items, func(item httpsfv.Item) bool { return item.Value == "content-digest" })
}

var derivedComponents = map[string]Part{
	"@method":         {Kind: PartMethod},
	"@target-uri":     {Kind: PartURL},
	"@authority":      {Kind: PartURL, filter: "authority"},
	"@scheme":         {Kind: PartURL, filter: "scheme"},
	"@request-target": {Kind: PartURL, filter: "target"},
	"@path":           {Kind: PartURL, filter: "path"},
	"@query":          {Kind: PartURL, filter: "query"},
}

func signatureBase(st *Steps, list httpsfv.InnerList) (Content, error) {
	var content Content
	var seen []string
	for _, item := range list.Items {
		identifier, err := httpsfv.Marshal(item)
		if err != nil || slices.Contains(seen, identifier) || len(seen) == maxComponents {
			return nil, errors.New("covers a component twice, or too many")
		}
		seen = append(seen, identifier)
		part, err := component(st, item)
		if err != nil {
			return nil, err
		}
		content = append(content, Part{Text: identifier + ": "}, part, Part{Text: "\n"})
	}
	params, err := httpsfv.Marshal(httpsfv.List{list})
	return append(content, Part{Text: `"@signature-params": ` + params}), err
}

const maxComponents = 64

func component(st *Steps, item httpsfv.Item) (Part, error) {
	name, _ := item.Value.(string)
	if wanted, ok := item.Params.Get("name"); ok && name == "@query-param" {
		wanted, _ := wanted.(string)
		if value, ok := lookupParam(splitURL(st.URL).query, wanted); ok {
			return Part{Text: escapeExcept(value, "*")}, nil
		}
	} else if len(item.Params.Names()) > 0 {
		return Part{}, errors.New("covers a component with a parameter (sf, key, bs, req or tr) that whyhook does not support")
	}
	if part, ok := derivedComponents[name]; ok {
		return part, nil
	}
	if values := st.Request.Header.Values(name); len(values) > 0 {
		return Part{Text: strings.Join(values, ", ")}, nil
	}
	return Part{}, errors.New("covers a component that the request does not have")
}

// sealRFC9421 signs what the request's first signature did, or else its method, URL and body.
func sealRFC9421(st *Steps) error {
	label, list := "sig1", httpsfv.InnerList{Params: httpsfv.NewParams()}
	for _, name := range []string{"@method", "@target-uri", "content-digest"} {
		list.Items = append(list.Items, httpsfv.NewItem(name))
	}
	if old, err := httpsfv.UnmarshalDictionary(st.Request.Header.Values(signatureInput.name)); err == nil && len(old.Names()) > 0 {
		member, _ := old.Get(old.Names()[0])
		if oldList, ok := member.(httpsfv.InnerList); ok {
			label, list = old.Names()[0], oldList
		}
	}
	created, err := strconv.ParseInt(st.Timestamp, 10, 64)
	if err != nil {
		return err
	}
	list.Params.Add("created", created)
	if _, ok := list.Params.Get("expires"); ok {
		const lifetime = 300
		list.Params.Add("expires", created+lifetime)
	}
	if name, _ := list.Params.Get("alg"); name == "rsa-v1_5-sha256" && st.Algorithm.Kind == RSAPSS {
		st.Algorithm = Algorithm{RSA, crypto.SHA256}
	}
	if listsDigest(list) {
		if err := st.put(contentDigest, "sha-256=:"+bodyHash{hash: crypto.SHA256, encoding: Base64}.of(st.Body)+":"); err != nil {
			return err
		}
	}
	input, err := httpsfv.Marshal(httpsfv.List{list})
	if err != nil {
		return err
	}
	if err := st.put(signatureInput, label+"="+input); err != nil {
		return err
	}
	if st.Content, err = signatureBase(st, list); err != nil {
		return errors.New("the signature " + err.Error())
	}
	st.Prefix = label + "=:"
	return nil
}
