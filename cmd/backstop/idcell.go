package main

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/backstop/backstop/internal/ident"
)

const idSeparators = ",\t|;"

var (
	quotedText = regexp.MustCompile(`"[^"]*"`)

	// What databases and spreadsheets write for no value, and psql for a statement.
	notAValue = regexp.MustCompile(`^((?i:null|nil|none|nan|undefined|n/a)|NA|\\N|#[A-Z/0]+[!?]?|SET|BEGIN|COMMIT)$`)
	rounded   = regexp.MustCompile(`^\d\.\d+[eE]\+\d+$`)
)

// scanAnyLines also ends a line at a lone CR.
func scanAnyLines(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// trimCell also drops the invisible marks that joined files and copied text leave.
func trimCell(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

// separatorOf returns the line's first separator outside quotes.
func separatorOf(text string) rune {
	unquoted := quotedText.ReplaceAllString(trimCell(text), "")
	if i := strings.IndexAny(unquoted, idSeparators); i >= 0 {
		return rune(unquoted[i])
	}
	return '\t'
}

func splitCells(text string, comma rune) (cells []string, err error) {
	cells = strings.Split(text, string(comma))
	if strings.Contains(text, `"`) {
		reader := csv.NewReader(strings.NewReader(strings.Trim(text, " \uFEFF")))
		reader.Comma, reader.TrimLeadingSpace = comma, comma != '\t'
		cells, err = reader.Read()
	}
	for i := range cells {
		cells[i] = trimCell(cells[i])
	}
	return cells, err
}

func withoutEmpty(cells []string) []string {
	return slices.DeleteFunc(cells, func(cell string) bool { return cell == "" })
}

// checkListedID is stricter than [ident.Check], since a list may hold titles,
// comments, or several ids on a line.
func checkListedID(kind, id string) error {
	var why string
	switch err := ident.Check(kind, id); {
	case strings.ContainsRune(id, 0):
		return errors.New("the text looks like UTF-16 with no byte-order mark: save it as UTF-8")
	case err != nil:
		return err
	case strings.ContainsFunc(id, unicode.IsSpace):
		why = "it holds a space"
	case strings.ContainsAny(id, idSeparators+"\"'`“”‘’()[]{}<>*\uFFFD"), strings.Contains(id, "://"):
		why = "it holds a quote, a separator, markup or a URL"
	case notAValue.MatchString(id), !strings.ContainsFunc(id, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }):
		why = "it stands for no value"
	case rounded.MatchString(id):
		why = "a spreadsheet has rounded it, so format its column as text"
	default:
		return nil
	}
	return fmt.Errorf("%q cannot be a %s id: %s", id, kind, why)
}
