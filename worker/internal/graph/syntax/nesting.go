package syntax

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

type lexer func([]byte, string, hcl.Pos) (hclsyntax.Tokens, hcl.Diagnostics)

// TooDeep reports whether parsing a file in the native syntax could pass MaxNesting.
func TooDeep(text []byte) bool { return deepLine(text, hclsyntax.LexConfig) > 0 }

// deepLine returns the line at which the parser's recursion could pass MaxNesting, or 0.
// It grows with open brackets and with the operators of one expression.
func deepLine(text []byte, lex lexer) int {
	most := 0
	for _, symbol := range []byte("([{!-?*") {
		most += bytes.Count(text, []byte{symbol})
	}
	if most <= MaxNesting {
		return 0
	}
	// Tokens take a hundred times the room of their text, so a refusal tries to do with the file's start.
	for size := 64 << 10; ; size *= 8 {
		tokens, _ := lex(text[:min(size, len(text))], "", hcl.InitialPos)
		if line := deepToken(tokens); line > 0 || size >= len(text) {
			return line
		}
	}
}

func deepToken(tokens hclsyntax.Tokens) (line int) {
	type level struct {
		base  int
		lines bool // a line's end ends an expression
	}
	depth, levels := 0, []level{{lines: true}}
	for i, token := range tokens {
		top := &levels[len(levels)-1]
		switch token.Type {
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenStar:
			depth++
		case hclsyntax.TokenTemplateControl:
			switch string(tokens[i+1].Bytes) {
			case "endif", "endfor":
				depth = max(depth-1, top.base)
			case "else":
			default:
				depth++ // stays after the closing brace, since the directive is still open
			}
			fallthrough
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenOQuote, hclsyntax.TokenOHeredoc:
			depth++
			levels = append(levels, level{depth, token.Type == hclsyntax.TokenOBrace})
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd, hclsyntax.TokenCQuote, hclsyntax.TokenCHeredoc:
			if len(levels) > 1 {
				depth, levels = top.base-1, levels[:len(levels)-1]
			}
		case hclsyntax.TokenIdent:
			if string(token.Bytes) == "for" && tokens[i+1].Type != hclsyntax.TokenEqual {
				top.lines = false
			}
		case hclsyntax.TokenComma:
			depth = top.base
		default:
			endsLine := token.Type == hclsyntax.TokenNewline || token.Type == hclsyntax.TokenComment && bytes.HasSuffix(token.Bytes, []byte("\n"))
			if endsLine && top.lines {
				depth = top.base
			}
		}
		if depth > MaxNesting {
			return token.Range.Start.Line
		}
	}
	return 0
}
