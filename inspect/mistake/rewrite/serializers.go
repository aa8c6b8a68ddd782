package rewrite

// Serializer is a real library call that writes JSON which it has parsed.
type Serializer struct {
	Name string
	Style
}

// Serializers lists the modelled calls, the most used first.
func Serializers() []Serializer {
	var (
		two, four, tab = Indented("  "), Indented("    "), Indented("\t")
		windows        = Layout{Colon: ": ", Comma: ",", Indent: "  ", Newline: "\r\n"}
		oldRuby        = Layout{Colon: ": ", Comma: ",", Indent: "  ", Newline: "\n", Empty: EmptyOpen}
		midRuby        = Layout{Colon: ": ", Comma: ",", Indent: "  ", Newline: "\n", Empty: EmptyObjects}
		jackson        = Layout{Colon: " : ", Comma: ",", Indent: "  ", Newline: "\n", Empty: EmptyJackson}
	)
	const (
		ascii  = NonASCII | Delete
		php    = NonASCII | Slash
		html   = HTML | Separators
		gson   = html | Apostrophe | Equals
		dotNet = ascii | HTML | Apostrophe | QuoteAsHex | PlusBacktick | UpperHex
	)
	node := func(layout Layout, order Order) Style { return Style{Layout: layout, Order: order, Numbers: JSNumbers} }
	language := func(numbers Numbers, order Order) func(Layout, Escapes) Style {
		return func(layout Layout, escapes Escapes) Style {
			return Style{Layout: layout, Escapes: escapes, Order: order, Numbers: numbers}
		}
	}
	var (
		python, pythonSorted = language(PythonNumbers, Inserted), language(PythonNumbers, Sorted)
		phpObject, ruby      = language(PHPNumbers, Inserted), language(RubyNumbers, Inserted)
		goMap, java          = language(GoNumbers, Sorted), language(JavaNumbers, Inserted)
		tokens, tree         = language(NumbersAsWritten, AsGiven), language(NumbersAsWritten, Inserted)
		newtonsoft           = language(DotNetNumbers, Inserted)
	)
	assoc := func(s Style) Style { s.Associative = true; return s }
	line := func(s Style) Style { s.FinalNewline = true; return s }
	noNulls := func(s Style) Style { s.DropNulls = true; return s }
	dates := func(s Style) Style { s.ShortDates = true; return s }

	return []Serializer{
		{"JavaScript's JSON.stringify", node(Compact, IntegersLead)},
		{"Python's json.dumps", python(Spaced, ascii)},
		{"Python's json.dumps with compact separators", python(Compact, ascii)},
		{"PHP's json_encode", phpObject(Compact, php)},
		{"PHP's json_encode of an associative array", assoc(phpObject(Compact, php))},
		{"Go's json.Marshal of a map", goMap(Compact, html)},
		{"Ruby's to_json", ruby(Compact, 0)},
		{"JavaScript's JSON.stringify with an indent of 2", node(two, IntegersLead)},
		{"Rails' to_json", ruby(Compact, html)},
		{"Python's json.dumps with compact separators and ensure_ascii=False", python(Compact, 0)},
		{"Python's json.dumps with compact separators and sort_keys", pythonSorted(Compact, ascii)},
		{"Python's json.dumps with ensure_ascii=False", python(Spaced, 0)},
		{"Python's json.dumps with sort_keys, as Flask's json.dumps", pythonSorted(Spaced, ascii)},
		{"Go's json.Marshal of a RawMessage", tokens(Compact, AsWritten|html)},
		{"Jackson's writeValueAsString", java(Compact, UpperHex)},
		{"System.Text.Json's Serialize", tokens(Compact, dotNet)},
		{"Go's json.Encoder on a map", line(goMap(Compact, html))},
		{"PHP's json_encode with JSON_UNESCAPED_SLASHES", phpObject(Compact, NonASCII)},
		{"PHP's json_encode with JSON_UNESCAPED_UNICODE", phpObject(Compact, Slash|Separators)},
		{"PHP's json_encode with unescaped slashes and Unicode", phpObject(Compact, Separators)},
		{"PHP's json_encode of an associative array with JSON_UNESCAPED_SLASHES", assoc(phpObject(Compact, NonASCII))},
		{"PHP's json_encode of an associative array with JSON_UNESCAPED_UNICODE", assoc(phpObject(Compact, Slash|Separators))},
		{"PHP's json_encode of an associative array with unescaped slashes and Unicode", assoc(phpObject(Compact, Separators))},
		{"Gson's toJson of a tree", noNulls(tree(Compact, gson))},
		{"Gson's toJson of a Map", noNulls(language(JavaDoubles, Inserted)(Compact, gson))},
		{"Gson's JsonElement.toString", tree(Compact, Separators)},
		{"Newtonsoft's SerializeObject", dates(newtonsoft(Compact, Separators))},
		{"Newtonsoft's JObject.ToString", dates(newtonsoft(two, Separators))},
		{"Newtonsoft's JObject.ToString on Windows", dates(newtonsoft(windows, Separators))},
		{"org.json's JSONObject.toString", language(JSNumbers, JavaHashMap)(Compact, OrgJSON)},
		{"Flask's jsonify", line(pythonSorted(Compact, ascii))},
		{"Python's json.dumps with indent=2", python(two, ascii)},
		{"Python's json.dumps with indent=4", python(four, ascii)},
		{"JavaScript's JSON.stringify with an indent of 4", node(four, IntegersLead)},
		{"JavaScript's JSON.stringify with a tab indent", node(tab, IntegersLead)},
		{"a stable stringify, which sorts keys", node(Compact, Sorted)},
		{"Go's json.Compact", tokens(Compact, AsWritten)},
		{"Go's json.Indent", tokens(two, AsWritten)},
		{"Go's json.MarshalIndent of a map", goMap(two, html)},
		{"Go's json.MarshalIndent of a map with tabs", goMap(tab, html)},
		{"Go's json.Marshal of a struct", language(GoNumbers, Inserted)(Compact, html)},
		{"Go's json.Marshal of a map read with UseNumber", language(NumbersAsWritten, Sorted)(Compact, html)},
		{"Go's json.Encoder without HTML escapes", line(goMap(Compact, Separators))},
		{"Go's json.Encoder on a RawMessage", line(tokens(Compact, AsWritten|html))},
		{"PHP's json_encode with JSON_PRETTY_PRINT", phpObject(four, php)},
		{"PHP's json_encode of an associative array with JSON_PRETTY_PRINT", assoc(phpObject(four, php))},
		{"PHP's json_encode with JSON_PRESERVE_ZERO_FRACTION", language(PHPZeroFraction, Inserted)(Compact, php)},
		{"PHP's json_encode after ksort", assoc(language(PHPNumbers, TopSorted)(Compact, php))},
		{"Ruby's JSON.pretty_generate", ruby(two, 0)},
		{"Ruby's JSON.pretty_generate before json 2.8", ruby(oldRuby, 0)},
		{"a pretty printer that opens empty objects", ruby(midRuby, 0)},
		{"Python's json.dumps with sort_keys and ensure_ascii=False", pythonSorted(Spaced, 0)},
		{"Python's json.dumps with compact separators, sort_keys and ensure_ascii=False", pythonSorted(Compact, 0)},
		{"Python's json.dumps with indent=2 and sort_keys", pythonSorted(two, ascii)},
		{"Python's json.dumps with indent=4 and sort_keys", pythonSorted(four, ascii)},
		{"Python's json.dumps with indent=2 and ensure_ascii=False", python(two, 0)},
		{"Flask's jsonify in debug mode", line(pythonSorted(two, ascii))},
		{"orjson's dumps", language(RustNumbers, Inserted)(Compact, 0)},
		{"serde_json's to_string of a Value", language(RustNumbers, Sorted)(Compact, 0)},
		{"Jackson's writeValueAsBytes", java(Compact, Astral|UpperHex)},
		{"Jackson's pretty printer", java(jackson, UpperHex)},
		{"Jackson's writeValueAsString without nulls", noNulls(java(Compact, UpperHex))},
		{"Jackson's writeValueAsString of a HashMap", language(JavaNumbers, TopHashMap)(Compact, UpperHex)},
		{"Gson's toJson with serializeNulls", tree(Compact, gson)},
		{"Gson's pretty printer", noNulls(tree(two, gson))},
		{"System.Text.Json's Serialize with WriteIndented", tokens(two, dotNet)},
		{"System.Text.Json's Serialize with WriteIndented on Windows", tokens(windows, dotNet)},
		{"System.Text.Json's Serialize with relaxed escaping", tokens(Compact, Astral|Separators|Delete|UpperHex)},
		{"jq", line(node(two, Inserted))},
		{"jq -c", line(node(Compact, Inserted))},
		{"PostgreSQL's jsonb", language(NumbersAsWritten, ShortestLead)(Spaced, 0)},
	}
}
