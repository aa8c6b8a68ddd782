package rewrite

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// Numbers is how a language writes a JSON number that it has read.
type Numbers uint8

// The number models.
const (
	NumbersAsWritten Numbers = iota
	JSNumbers
	PythonNumbers
	PHPNumbers
	PHPZeroFraction // JSON_PRESERVE_ZERO_FRACTION
	RubyNumbers
	GoNumbers
	JavaNumbers
	JavaDoubles // Gson into a Map: 1 becomes 1.0
	DotNetNumbers
	RustNumbers // orjson, serde_json
	goPrinted   // %v of a float64
)

// floatFormat prints the shortest digits that read back as the same float64.
type floatFormat struct {
	keepsIntegers   bool
	minExp, maxExp  int    // the exponents that are written without one
	wholeSuffix     string // after a whole number
	mantissaSuffix  string // after a one-digit mantissa
	e, plus         string
	twoDigitExp     bool
	overflow, minus string // what 1e999 and -0.0 become
}

var floatFormats = [...]floatFormat{
	JSNumbers:       {minExp: -6, maxExp: 20, e: "e", plus: "+", overflow: "null", minus: "0"},
	GoNumbers:       {minExp: -6, maxExp: 20, e: "e", plus: "+", minus: "-0"},
	PythonNumbers:   {keepsIntegers: true, minExp: -4, maxExp: 15, wholeSuffix: ".0", e: "e", plus: "+", twoDigitExp: true, overflow: "Infinity", minus: "-0.0"},
	PHPNumbers:      {keepsIntegers: true, minExp: -4, maxExp: 16, mantissaSuffix: ".0", e: "e", plus: "+", minus: "-0"},
	PHPZeroFraction: {keepsIntegers: true, minExp: -4, maxExp: 16, wholeSuffix: ".0", mantissaSuffix: ".0", e: "e", plus: "+", minus: "-0.0"},
	RubyNumbers:     {keepsIntegers: true, minExp: -4, maxExp: 14, wholeSuffix: ".0", mantissaSuffix: ".0", e: "e", plus: "+", twoDigitExp: true, minus: "-0.0"},
	JavaNumbers:     {keepsIntegers: true, minExp: -3, maxExp: 6, wholeSuffix: ".0", mantissaSuffix: ".0", e: "E", minus: "-0.0"},
	JavaDoubles:     {minExp: -3, maxExp: 6, wholeSuffix: ".0", mantissaSuffix: ".0", e: "E", minus: "-0.0"},
	DotNetNumbers:   {keepsIntegers: true, minExp: -4, maxExp: 14, wholeSuffix: ".0", e: "E", plus: "+", twoDigitExp: true, minus: "-0.0"},
	RustNumbers:     {keepsIntegers: true, minExp: -5, maxExp: 15, wholeSuffix: ".0", e: "e", plus: "+", minus: "-0.0"},
	goPrinted:       {minExp: -4, maxExp: 5, e: "e", plus: "+", twoDigitExp: true, minus: "-0"},
}

func isInteger(number []byte) bool { return !bytes.ContainsAny(number, ".eE") }

func (n Numbers) append(out, number []byte) []byte {
	if n == NumbersAsWritten || n.keeps(number) {
		return append(out, number...)
	}
	format := floatFormats[n]
	parsed, _ := strconv.ParseFloat(string(number), 64) // The syntax is checked; overflow gives an infinity.
	switch {
	case math.IsInf(parsed, 0):
		return append(out, format.overflow...)
	case string(number) == "-0" && format.keepsIntegers && !n.php():
		return append(out, '0')
	case parsed == 0 && math.Signbit(parsed):
		return append(out, format.minus...)
	}
	return format.append(out, parsed)
}

func (n Numbers) php() bool { return n == PHPNumbers || n == PHPZeroFraction }

func (n Numbers) keeps(number []byte) bool {
	const exactDigits = 15
	switch {
	case !isInteger(number) || string(number) == "-0" || n == JavaDoubles:
		return false
	case len(number) <= exactDigits:
		return true
	case n.php():
		_, err := strconv.ParseInt(string(number), 10, 64)
		return err == nil
	}
	return floatFormats[n].keepsIntegers
}

func (f floatFormat) append(out []byte, number float64) []byte {
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(number, 'e', -1, 64), "e")
	exp, _ := strconv.Atoi(exponent)
	if f.minExp <= exp && exp <= f.maxExp {
		out = strconv.AppendFloat(out, number, 'f', -1, 64)
		if number == math.Trunc(number) {
			out = append(out, f.wholeSuffix...)
		}
		return out
	}
	if !strings.Contains(mantissa, ".") {
		mantissa += f.mantissaSuffix
	}
	sign, digits := f.plus, exponent[1:]
	if exp < 0 {
		sign = "-"
	}
	if !f.twoDigitExp {
		digits = strings.TrimPrefix(digits, "0")
	}
	return append(out, mantissa+f.e+sign+digits...)
}
