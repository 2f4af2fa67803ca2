package main

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/backstop/backstop/internal/ident"
)

const (
	longestIDLine = 4096
	mostIDLines   = 1_000_000
	mostBadLines  = 10

	idSeparators = ",\t|;"
)

var (
	tableRule   = regexp.MustCompile(`^[-+|=:\x{2500}-\x{257F} ]*[-=\x{2500}\x{2550}]{2}[-+|=:\x{2500}-\x{257F} ]*$`)
	tableFooter = regexp.MustCompile(`^\(\d+ \pL+\)$`)
	excelHint   = regexp.MustCompile(`^"?sep=.`)
	columnName  = regexp.MustCompile(`(?i)^((\D*[ _.])?(id|uuid|ref|reference)s?|(acrelens|rapideye)?[ _.-]?(report|task|workspace)[ _-]?(id)?s?|\?column\?)$`)
	quotedText  = regexp.MustCompile(`"[^"]*"`)

	// What databases and spreadsheets write for no value, and psql for a statement.
	notAValue = regexp.MustCompile(`^((?i:null|nil|none|nan|undefined|n/a)|NA|\\N|#[A-Z/0]+[!?]?|SET|BEGIN|COMMIT)$`)
	rounded   = regexp.MustCompile(`^\d\.\d+[eE]\+\d+$`)
)

// An idList reads rows of ids as psql, an editor or a spreadsheet writes them.
// Whatever is not an id is skipped, if it is plainly a table's trimming, or refused.
type idList struct {
	kinds []string  // of each row's ids
	notes io.Writer // hears of skipped headers

	rows [][]string
	bad  []error

	// A table's first line is held back until the next shows whether it is a header.
	first       string
	firstNumber int
	inTable     bool
}

func (l *idList) read(input io.Reader) error {
	lines := bufio.NewScanner(transform.NewReader(input, textunicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, longestIDLine+len("\r\n"))
	lines.Split(scanAnyLines)
	number := 0
	for len(l.bad) < mostBadLines && lines.Scan() {
		if number++; number > mostIDLines {
			return fmt.Errorf("the input is over %d lines: split it", mostIDLines)
		}
		l.line(number, trimCell(lines.Text()))
	}
	l.settleFirst(false)
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is over %d bytes: give each id a line of its own", number+1, longestIDLine)
	}
	return errors.Join(append(l.bad, lines.Err())...)
}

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

func (l *idList) line(number int, text string) {
	switch {
	case strings.Trim(text, idSeparators+`" `) == "", number == 1 && excelHint.MatchString(text):
	case tableRule.MatchString(text):
		l.settleFirst(true)
	case tableFooter.MatchString(text):
		l.settleFirst(false)
		l.inTable = false
	case !l.inTable:
		l.first, l.firstNumber, l.inTable = text, number, true
	default:
		l.settleFirst(false)
		l.note(number, l.row(text))
	}
}

func (l *idList) note(number int, err error) {
	if err != nil {
		l.bad = append(l.bad, fmt.Errorf("line %d: %w", number, err))
	}
}

func (l *idList) settleFirst(underlined bool) {
	text := l.first
	if l.first = ""; text == "" {
		return
	}
	cells, _ := splitCells(text) // row reports the error
	named := slices.ContainsFunc(cells, columnName.MatchString)
	switch hasDigit := strings.ContainsFunc(text, unicode.IsDigit); {
	case !underlined && (!named || hasDigit):
		l.note(l.firstNumber, l.row(text))
	case hasDigit && !named:
		l.note(l.firstNumber, fmt.Errorf("%q may be a header or an id: remove it, or the rule under it", text))
	case len(cells) != len(l.kinds) || l.namesOtherColumns(cells):
		l.note(l.firstNumber, fmt.Errorf("the columns are %q, but %s", text, l.wanted()))
	default:
		fmt.Fprintf(l.notes, "line %d: skipped the header %q\n", l.firstNumber, text)
	}
}

// namesOtherColumns catches columns in the wrong order, which would watch nothing that exists.
func (l *idList) namesOtherColumns(header []string) bool {
	for i, name := range header {
		name = strings.ToLower(name)
		if !strings.Contains(name, l.kinds[i]) && (strings.Contains(name, "task") || strings.Contains(name, "workspace")) {
			return true
		}
	}
	return false
}

func (l *idList) wanted() string {
	if len(l.kinds) == 1 {
		return "each line must hold one " + l.kinds[0] + " id alone"
	}
	return "without --workspace each line must hold a workspace and then a task, with a comma, tab or bar between them"
}

func (l *idList) row(text string) error {
	cells, err := splitCells(text)
	if err != nil {
		return fmt.Errorf("%.60q has a stray quote", text)
	}
	if len(cells) != len(l.kinds) {
		return fmt.Errorf("%.60q has %s, but %s", text, counted(len(cells), "value"), l.wanted())
	}
	for i, id := range cells {
		if err := checkListedID(l.kinds[i], id); err != nil {
			return err
		}
		if !strings.ContainsFunc(id, unicode.IsDigit) && columnName.MatchString(id) {
			return fmt.Errorf("%q is a column's name, not a %s id", id, l.kinds[i])
		}
	}
	l.rows = append(l.rows, cells)
	return nil
}

// splitCells splits at the line's first kind of separator, and drops empty cells.
func splitCells(text string) ([]string, error) {
	if !strings.ContainsAny(text, idSeparators+`"`) {
		return []string{text}, nil
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.TrimLeadingSpace = true
	unquoted := quotedText.ReplaceAllString(text, "")
	if i := strings.IndexAny(unquoted, idSeparators); i >= 0 {
		reader.Comma = rune(unquoted[i])
	}
	cells, err := reader.Read()
	for i := range cells {
		cells[i] = trimCell(cells[i])
	}
	return slices.DeleteFunc(cells, func(c string) bool { return c == "" }), err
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
	case strings.ContainsAny(id, idSeparators+"\"'`“”‘’()[]{}<>\uFFFD"), strings.Contains(id, "://"):
		why = "it holds a quote, bracket, separator or URL"
	case notAValue.MatchString(id), !strings.ContainsFunc(id, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }):
		why = "it stands for no value"
	case rounded.MatchString(id):
		why = "a spreadsheet has rounded it, so format its column as text"
	default:
		return nil
	}
	return fmt.Errorf("%q cannot be a %s id: %s", id, kind, why)
}
