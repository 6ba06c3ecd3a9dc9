package syntax

import (
	"bytes"
	"unicode/utf8"
)

const maxPlainDepth = 32

// Plain reports, far faster than Parse could, that a file has no Fault. It knows only the forms that
// variables, outputs and simple resources keep to, so false says nothing.
func Plain(text []byte, format Format) bool {
	if format.JSON || format.Language == Template || len(text) > MaxBytes || !utf8.Valid(text) {
		return false
	}
	p := plain{text}
	return p.body(0) && len(p.rest) == 0
}

// thin empties the resource blocks that say nothing of other files, since they are most of what
// the parser would read. Lines keep their numbers. It stops at the first block that is not plain.
func thin(text []byte) []byte {
	if !utf8.Valid(text) {
		return text
	}
	var out []byte
	p, copied := plain{text}, 0
	for p.skipLines() {
		start := len(text) - len(p.rest)
		kind := p.name()
		if kind == nil || !p.block(1) {
			break
		}
		end := len(text) - len(p.rest)
		if !p.lineEnd() {
			break
		}
		if block := text[start:end]; string(kind) == "resource" && Inert(block, Format{}) {
			if out = append(out, text[copied:start]...); copied == 0 {
				out = append(out, `resource "a" "b" {}`...) // that there is one is a fact too
			}
			out, copied = append(out, bytes.Repeat([]byte("\n"), bytes.Count(block, []byte("\n")))...), end
		}
	}
	return append(out, text[copied:]...)
}

// plain's methods report whether they could read what they are named for.
type plain struct{ rest []byte }

func (p *plain) take(token string) bool {
	for len(p.rest) > 0 && (p.rest[0] == ' ' || p.rest[0] == '\t') {
		p.rest = p.rest[1:]
	}
	if len(p.rest) < len(token) || string(p.rest[:len(token)]) != token {
		return false
	}
	p.rest = p.rest[len(token):]
	return true
}

func (p *plain) lineEnd() bool {
	if p.take("#") || p.take("//") {
		_, p.rest, _ = bytes.Cut(p.rest, []byte("\n"))
		return true
	}
	return p.take("\n") || p.take("\r\n")
}

// skipLines always succeeds.
func (p *plain) skipLines() bool {
	for p.lineEnd() {
		continue
	}
	return true
}

// name returns nil if there is none. A loop's keyword is none.
func (p *plain) name() []byte {
	p.take("")
	end := 0
	for end < len(p.rest) && (inWord(p.rest[end]) || end > 0 && p.rest[end] == '-') {
		end++
	}
	name := p.rest[:end]
	if end == 0 || name[0] <= '9' || string(name) == "for" {
		return nil
	}
	p.rest = p.rest[end:]
	return name
}

// text reads a string without escapes or interpolation.
func (p *plain) text() bool {
	rest := p.rest
	if p.take(`"`) && p.literal() && p.take(`"`) {
		return true
	}
	p.rest = rest
	return false
}

// literal stops before the end of a string, or an interpolation.
func (p *plain) literal() bool {
	end := bytes.IndexAny(p.rest, "\"\\$%\r\n")
	if end < 0 {
		return false
	}
	p.rest = p.rest[end:]
	return true
}

// template reads the rest of a string that may interpolate values.
func (p *plain) template(depth int) bool {
	for p.literal() {
		if !p.take("${") {
			return p.take(`"`)
		}
		if !p.value(depth) || !p.take("}") {
			break
		}
	}
	return false
}

// body stops before anything that is no attribute or block.
func (p *plain) body(depth int) bool {
	seen := map[string]bool{}
	for p.skipLines() {
		name := p.name()
		switch {
		case name == nil:
			return true
		case p.take("="):
			if seen[string(name)] || !p.value(depth) {
				return false
			}
			seen[string(name)] = true
		case !p.block(depth + 1):
			return false
		}
		if !p.lineEnd() && len(p.rest) > 0 {
			break
		}
	}
	return false
}

func (p *plain) block(depth int) bool {
	for p.text() {
		continue
	}
	switch {
	case depth > maxPlainDepth || !p.take("{"):
		return false
	case p.lineEnd():
		return p.body(depth) && p.take("}")
	default:
		return p.take("}") || p.name() != nil && p.take("=") && p.value(depth) && p.take("}")
	}
}

func (p *plain) value(depth int) bool {
	const maxDigits = 30
	switch {
	case depth > maxPlainDepth:
		return false
	case p.take(`"`):
		return p.template(depth + 1)
	case p.take("["):
		return p.values("]", depth+1)
	case p.take("{"):
		return p.object(depth + 1)
	case p.name() == nil:
		before := len(p.rest)
		p.rest = bytes.TrimLeft(p.rest, "0123456789")
		return len(p.rest) < before && before-len(p.rest) <= maxDigits
	case p.take("("):
		return p.values(")", depth+1)
	}
	for ; p.take("."); depth++ {
		if depth > maxPlainDepth || p.name() == nil {
			return false
		}
	}
	return true
}

func (p *plain) values(end string, depth int) bool {
	for p.skipLines() && !p.take(end) {
		if !p.value(depth) {
			return false
		}
		if p.skipLines(); !p.take(",") {
			return p.take(end)
		}
	}
	return true
}

func (p *plain) object(depth int) bool {
	for p.skipLines() && !p.take("}") {
		if item := (p.text() || p.name() != nil) && p.take("=") && p.value(depth); !item {
			return false
		}
		if !p.take(",") && !p.lineEnd() {
			return p.take("}")
		}
	}
	return true
}
