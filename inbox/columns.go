package inbox

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/backstop/backstop/internal/redact"
)

const (
	// longestName keeps an index entry of several names within PostgreSQL's limit.
	longestName  = 256
	longestError = 4096
)

// plainText replaces what PostgreSQL's text type refuses.
func plainText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

func plainName(s string) bool {
	return len(s) <= longestName && utf8.ValidString(s) && strings.IndexByte(s, 0) < 0
}

// storableName returns an ordinary name as it is. An odd or long one gets a
// hash of the whole, so that names that differed still do.
func storableName(s string) string {
	if plainName(s) {
		return s
	}
	sum := sha256.Sum256([]byte(s))
	return fmt.Sprintf("%s#%x", plainText(s[:min(len(s), longestName/4)]), sum[:16])
}

func storableError(message string) string {
	// Cutting first bounds the work. Cutting again drops a secret that the first cut split.
	message = redact.Text(message[:min(len(message), 4*longestError)])
	return plainText(message[:min(len(message), longestError)])
}

// notNull keeps empty bytes apart from NULL, which means pruned or not yet come.
func notNull(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	// 0 stands for "none", so a clock that starts at 1970 is nudged.
	return max(t.UnixMicro(), 1)
}

// microsTime reads what [micros] wrote.
type microsTime time.Time

func timeInto(t *time.Time) sql.Scanner { return (*microsTime)(t) }

func (t *microsTime) Scan(column any) error {
	var n sql.NullInt64
	err := n.Scan(column)
	*t = microsTime{}
	if n.Int64 != 0 {
		*t = microsTime(time.UnixMicro(n.Int64).UTC())
	}
	return err
}

// conditions builds a WHERE clause with numbered parameters.
type conditions struct {
	terms []string
	args  []any
}

// and adds a term, with a ? for each argument.
func (c *conditions) and(term string, args ...any) {
	for _, arg := range args {
		c.args = append(c.args, arg)
		term = strings.Replace(term, "?", fmt.Sprintf("$%d", len(c.args)), 1)
	}
	c.terms = append(c.terms, term)
}

// equal adds a test of column, unless value is empty.
func (c *conditions) equal(column, value string) {
	if value != "" {
		c.and(column+" = ?", storableName(value))
	}
}

func (c *conditions) where() string {
	if len(c.terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(c.terms, " AND ")
}
