package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/backstop/backstop/webhook"
)

const (
	longestIDLine = 4096
	mostIDLines   = 1_000_000
	mostBadLines  = 10
)

var (
	tableRule   = regexp.MustCompile(`^[-+|=:\x{2500}-\x{257F} ]*[-=\x{2500}\x{2550}]{2}[-+|=:\x{2500}-\x{257F} ]*$`)
	tableFooter = regexp.MustCompile(`^\(\d+ \pL+\)$`)
	excelHint   = regexp.MustCompile(`^"?sep=.`)
	columnName  = regexp.MustCompile(`(?i)^((\D*[ _.])?(id|uuid|ref|reference)s?|(acrelens|rapideye)?[ _.-]?(report|task|workspace)[ _-]?(id)?s?|\?column\?)$`)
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

	// columns are where a header puts the ids, among width cells split at comma.
	columns []int
	width   int
	comma   rune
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
		l.line(number, lines.Text())
	}
	l.settleFirst(false)
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is over %d bytes: give each id a line of its own", number+1, longestIDLine)
	}
	return errors.Join(append(l.bad, lines.Err())...)
}

func (l *idList) line(number int, raw string) {
	switch text := trimCell(raw); {
	case strings.Trim(text, idSeparators+`" `) == "", number == 1 && excelHint.MatchString(text):
	case tableRule.MatchString(text):
		l.settleFirst(true)
	case tableFooter.MatchString(text):
		l.settleFirst(false)
		l.inTable, l.columns = false, nil
	case !l.inTable:
		l.first, l.firstNumber, l.inTable = raw, number, true
	default:
		l.settleFirst(false)
		l.note(number, l.row(raw))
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
	cells, _ := splitCells(text, separatorOf(text)) // row reports the error
	l.columns, l.width, l.comma = l.findColumns(cells), len(cells), separatorOf(text)
	cells = withoutEmpty(cells)
	named := slices.ContainsFunc(cells, columnName.MatchString)
	switch hasDigit := strings.ContainsFunc(text, unicode.IsDigit); {
	case l.columns != nil:
	case !underlined && (!named || hasDigit):
		l.note(l.firstNumber, l.row(text))
		return
	case hasDigit:
		l.note(l.firstNumber, fmt.Errorf("%q may be a header or an id: remove it, or the rule under it", text))
		return
	case len(cells) != len(l.kinds) || l.namesOtherColumns(cells):
		l.note(l.firstNumber, fmt.Errorf("the columns are %q, but want %s_id", cells, strings.Join(l.kinds, "_id and ")))
		return
	}
	fmt.Fprintf(l.notes, "line %d: skipped the header %q\n", l.firstNumber, trimCell(text))
}

// findColumns returns the place of each kind's id, if a header of several cells
// names each once. It returns none beside a workspace's column that would go unread.
func (l *idList) findColumns(header []string) (columns []int) {
	places := make(map[string][]int)
	for i, cell := range header {
		name := strings.Map(func(r rune) rune {
			if strings.ContainsRune(" _-", r) {
				return -1
			}
			return unicode.ToLower(r)
		}, cell)
		places[name] = append(places[name], i)
	}
	if len(header) < 2 || l.kinds[0] == webhook.KindTask && places["workspaceid"] != nil {
		return nil
	}
	for _, kind := range l.kinds {
		if len(places[kind+"id"]) != 1 {
			return nil
		}
		columns = append(columns, places[kind+"id"][0])
	}
	return columns
}

// namesOtherColumns catches the wrong columns, which would watch nothing that exists.
func (l *idList) namesOtherColumns(header []string) bool {
	for i, name := range header {
		name = strings.ToLower(name)
		if !strings.Contains(name, l.kinds[i]) && (strings.Contains(name, webhook.KindTask) || strings.Contains(name, webhook.KindWorkspace)) {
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

// ids returns a line's cells that should be ids.
func (l *idList) ids(text string) ([]string, error) {
	comma := l.comma
	if l.columns == nil {
		comma = separatorOf(text)
	}
	cells, err := splitCells(text, comma)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%.60q has a stray quote, or a cell that goes on to the next line", text)
	case l.columns == nil:
		if cells = withoutEmpty(cells); len(cells) != len(l.kinds) {
			return nil, fmt.Errorf("%.60q has %s, but %s", text, counted(len(cells), "value"), l.wanted())
		}
		return cells, nil
	case len(cells) > l.width || len(cells) <= slices.Max(l.columns):
		return nil, fmt.Errorf("%.60q has %s, but the header has %d", text, counted(len(cells), "value"), l.width)
	}
	ids := make([]string, len(l.columns))
	for i, column := range l.columns {
		ids[i] = cells[column]
	}
	return ids, nil
}

func (l *idList) row(text string) error {
	cells, err := l.ids(text)
	if err != nil {
		return err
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
