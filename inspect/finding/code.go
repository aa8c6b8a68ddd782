package finding

// Code names a kind of finding. One code serves both sides; docs/findings.md describes each.
type Code string

// Mistakes in a signature or in its verifier.
const (
	SecretWhitespace   Code = "secret-whitespace"
	SecretQuoted       Code = "secret-quoted"
	SecretPadding      Code = "secret-padding"
	SecretPrefix       Code = "secret-prefix"
	SecretEncoding     Code = "secret-encoding"
	SecretOther        Code = "secret-other"
	SecretEmpty        Code = "secret-empty"
	BodyReserialized   Code = "body-reserialized"
	BodyFormReencoded  Code = "body-form-reencoded"
	BodyWhitespace     Code = "body-whitespace"
	BodyCharset        Code = "body-charset"
	BodyNotRaw         Code = "body-not-raw"
	BodyCompressed     Code = "body-compressed"
	BodyAltered        Code = "body-altered"
	URLMismatch        Code = "url-mismatch"
	DigestFormat       Code = "digest-format"
	DigestAlgorithm    Code = "digest-algorithm"
	SignedContent      Code = "signed-content"
	ClockSkew          Code = "clock-skew"
	TimestampUnit      Code = "timestamp-unit"
	SignatureMissing   Code = "signature-missing"
	SignatureMalformed Code = "signature-malformed"
	Unexplained        Code = "unexplained"
)

// Reasons that a request never reached the verifier.
const (
	HandlerUnreachable Code = "handler-unreachable"
	RouteNotFound      Code = "route-not-found"
	Redirect           Code = "redirect"
	CSRF               Code = "csrf"
	AuthRequired       Code = "auth-required"
	HostRefused        Code = "host-refused"
	BodyTooLarge       Code = "body-too-large"
	ContentTypeRefused Code = "content-type-refused"
)

// What else a handler's answer shows.
const (
	VerifierError    Code = "verifier-error"
	FailsAfterVerify Code = "fails-after-verify"
	HandlerRefused   Code = "handler-refused"
	HandlerVerifies  Code = "handler-verifies"
)

// Notes on a delivery.
const (
	DeliberateBadSignature Code = "deliberate-bad-signature"
	Duplicate              Code = "duplicate"
	IDConflict             Code = "id-conflict"
	SchemeDiscovered       Code = "scheme-discovered"
	SecretUnknown          Code = "secret-unknown"
	SchemeUnknown          Code = "scheme-unknown"
	CredentialsMasked      Code = "credentials-masked"
	NoEndpoint             Code = "no-endpoint"
	BodyRestored           Code = "body-restored"
	HandshakeUnanswered    Code = "handshake-unanswered"
)

// Broken rules of the receiver contract.
const (
	AcceptsForged       Code = "accepts-forged"
	AcceptsUnsigned     Code = "accepts-unsigned"
	AcceptsStale        Code = "accepts-stale"
	AcceptsFuture       Code = "accepts-future"
	RotationUnsupported Code = "rotation-unsupported"
	ParsesBeforeVerify  Code = "parses-before-verify"
	DedupsBeforeVerify  Code = "dedups-before-verify"
	DuplicateRefused    Code = "duplicate-refused"
	DuplicatesProcessed Code = "duplicates-processed"
	DedupRace           Code = "dedup-race"
	SlowAck             Code = "slow-ack"
	WrongStatus         Code = "wrong-status"
)

// The notes of an audit. They never bear a broken rule's code, so that a script cannot mistake one for it.
const (
	RuleKept     Code = "rule-kept"
	RuleUntested Code = "rule-untested"
)
