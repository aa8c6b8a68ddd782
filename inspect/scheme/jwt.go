package scheme

import (
	"cmp"
	"crypto"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
	"time"
	"uuid"

	"github.com/tidwall/gjson"
)

// jwtTable names the claims of a signature that is a JSON Web Token. The token is
// read here, not by a JWT library, so that each step of checking it can be swapped.
type jwtTable struct {
	Issuer       string   `toml:"issuer"`
	BodyClaim    string   `toml:"body_claim"` // holds the body's SHA-256
	BodyEncoding Encoding `toml:"body_encoding"`
	URLClaim     string   `toml:"url_claim"`
	URLHashClaim string   `toml:"url_hash_claim"` // holds the URL's SHA-256, in hex
	Lifetime     duration `toml:"lifetime"`       // from nbf to exp in a new token; 0 for neither
}

func (*jwtTable) algorithmName(a Algorithm) string {
	family := map[Kind]string{HMAC: "HS", ECDSARaw: "ES", RSA: "RS", RSAPSS: "PS"}[a.Kind]
	switch {
	case a.Kind == Ed25519:
		return "EdDSA"
	case family == "" || a.Hash.Size() < sha256.Size:
		return ""
	}
	return family + strconv.Itoa(a.Hash.Size()*8)
}

func (t *jwtTable) bodyHash() bodyHash {
	return bodyHash{hash: crypto.SHA256, encoding: cmp.Or(t.BodyEncoding, Hex)}
}

func jwtCovers(r *rule, kind PartKind) bool {
	switch kind {
	case PartBody:
		return r.JWT.BodyClaim != ""
	case PartURL:
		return r.JWT.URLClaim != "" || r.JWT.URLHashClaim != ""
	}
	return kind == PartTimestamp && (r.JWT.Lifetime.Duration > 0 || r.scheme.Clock.Window > 0)
}

// splitJWT returns a token's header and claims as JSON.
func splitJWT(token string) (header, claims gjson.Result, ok bool) {
	pieces := strings.SplitN(token, ".", 4)
	if len(pieces) != 3 {
		return header, claims, false
	}
	decode := func(piece string) gjson.Result {
		data, _ := Base64URL.base64().DecodeString(piece) // What does not decode is no object.
		return gjson.ParseBytes(data)
	}
	header, claims = decode(pieces[0]), decode(pieces[1])
	return header, claims, header.IsObject() && claims.IsObject()
}

func readJWT(c *Claim) {
	if c.Problem != nil {
		return
	}
	t, token := c.rule.JWT, c.Signatures[0]
	header, claims, ok := splitJWT(token)
	if !ok {
		c.malformed("is not a JWT")
		return
	}
	signed, signature, _ := strings.CutLast(token, ".")
	c.Content, c.Signatures = Content{{Text: signed}}, []string{signature}
	// The scheme decides the algorithm. The token's word is only checked against it.
	if want := t.algorithmName(c.Algorithm); header.Get("alg").Str != want {
		c.malformed("holds a JWT whose alg is not " + want)
	}
	if t.Issuer != "" && claims.Get("iss").Str != t.Issuer {
		c.malformed("holds a JWT whose iss is not " + t.Issuer)
	}
	c.notBefore, c.expires = claimedTime(claims.Get("nbf")), claimedTime(claims.Get("exp"))
	if c.Time = claimedTime(claims.Get("iat")); c.Time.IsZero() {
		c.Time = c.notBefore
	}
	if c.Time.IsZero() && c.rule.scheme.Clock.Window > 0 {
		c.malformed("holds a JWT with no iat")
	}
	if hashed := claims.Get(t.BodyClaim); t.BodyClaim != "" && (hashed.Exists() || len(c.Body) > 0) {
		hash := t.bodyHash()
		if hash.digest = hashed.Str; hash.encoding == Base64URL {
			hash.digest = strings.TrimRight(hash.digest, "=")
		}
		if c.bodyHash = &hash; !hashed.Exists() {
			c.malformed("holds a JWT with no " + t.BodyClaim)
		}
	}
	if t.URLClaim != "" {
		sum := sha256.Sum256([]byte(claims.Get(t.URLClaim).Str))
		c.urlHash = string(sum[:])
	}
	if t.URLHashClaim != "" {
		sum, err := hex.DecodeString(claims.Get(t.URLHashClaim).Str)
		if c.urlHash = string(sum); err != nil || len(sum) != sha256.Size {
			c.malformed("holds a JWT with no readable " + t.URLHashClaim)
		}
	}
}

func claimedTime(claim gjson.Result) time.Time {
	if claim.Type != gjson.Number {
		return time.Time{}
	}
	return time.Unix(claim.Int(), 0)
}

// sealJWT writes a new token. It keeps the old one's key id and other claims, by which a handler may find its key.
func sealJWT(st *Steps) error {
	t := st.rule.JWT
	header, claims := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	old, _ := st.rule.In.get(st.Request)
	if oldHeader, oldClaims, ok := splitJWT(strings.TrimPrefix(old, st.rule.layout.signature.prefix)); ok {
		_ = json.Unmarshal([]byte(oldHeader.Raw), &header) // What cannot be read is not kept.
		_ = json.Unmarshal([]byte(oldClaims.Raw), &claims)
	}
	set := func(object map[string]json.RawMessage, name, value string) {
		if name != "" && value != "" {
			object[name], _ = json.Marshal(value) // Any string can be written.
		}
	}
	set(header, "alg", t.algorithmName(st.Algorithm))
	set(header, "typ", "JWT")
	set(claims, "iss", t.Issuer)
	set(claims, "jti", uuid.New().String())
	set(claims, t.BodyClaim, t.bodyHash().of(st.Body))
	set(claims, t.URLClaim, st.URL)
	set(claims, t.URLHashClaim, string(filters["sha256"]([]byte(st.URL))))
	issued, err := strconv.ParseInt(st.Timestamp, 10, 64)
	if err != nil {
		return err
	}
	delete(claims, "nbf")
	delete(claims, "exp")
	if claims["iat"] = strconv.AppendInt(nil, issued, 10); t.Lifetime.Duration > 0 {
		claims["nbf"] = claims["iat"]
		claims["exp"] = strconv.AppendInt(nil, issued+int64(t.Lifetime.Seconds()), 10)
	}
	var pieces []string
	for _, object := range []map[string]json.RawMessage{header, claims} {
		data, err := json.Marshal(object)
		if err != nil {
			return err
		}
		pieces = append(pieces, Base64URL.Encode(data))
	}
	signed := strings.Join(pieces, ".")
	st.Content, st.Prefix = Content{{Text: signed}}, st.Prefix+signed+"."
	return nil
}
