package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func readIDList(kinds, input string) (string, error) {
	list := idList{kinds: strings.Fields(kinds), notes: io.Discard}
	err := list.read(strings.NewReader(input))
	return fmt.Sprint(list.rows), err
}

func TestIDsAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String("rpt_1\r\nrpt_2\r\n")
		noError(t, err)
		return text
	}
	for _, group := range []struct {
		kinds, want string
		inputs      []string
	}{
		{"report", "[[rpt_1] [rpt_2]]", []string{
			"rpt_1\nrpt_2", "rpt_1\r\nrpt_2\r\n", "rpt_1\rrpt_2\r", "\uFEFFrpt_1\n\uFEFFrpt_2", utf16(unicode.LittleEndian), utf16(unicode.BigEndian),
			"\n  rpt_1\u00a0\n\n\trpt_2\u200b \n\n", "\"rpt_1\"\n\"\"\n \"rpt_2\" ", "rpt_1,,\n,,\n,rpt_2,", "rpt_1\nrpt_2\n(2 rows)",
			"report_id\nrpt_1\nrpt_2", "\"Report ID\"\nrpt_1\nrpt_2", "id\nrpt_1\nrpt_2", "sep=;\nreportId\nrpt_1\nrpt_2",
			" land \n-------\n rpt_1\n rpt_2\n(2 rows)\n\n", " a \n---\n rpt_1\n(1 row)\n\n b \n---\n rpt_2\n(1 Zeile)\n",
			"+-------+\n| land  |\n+-------+\n| rpt_1 |\n| rpt_2 |\n+-------+\n",
			"address1,report_id,note\n\"1 Elm, Taos\",rpt_1,\n,rpt_2,a|b", "note\treport_id\n\trpt_1\nx, y\trpt_2",
		}},
		{"report", "[]", []string{"", "\n \r\n", "\uFEFF", "report_id\n", " report_id \n-----------\n(0 rows)\n\n"}},
		{"task", "[[task_abc] [1042] [rpt_id_1]]", []string{"task_abc\n1042\nrpt_id_1", "task_id\ntask_abc\n1042\nrpt_id_1"}},
		{"workspace task", "[[ws_1 task_abc] [ws_2 7]]", []string{
			"ws_1,task_abc\nws_2,7", "ws_1\ttask_abc\nws_2|7", "ws_1; task_abc\n\"ws_2\", \"7\"",
			" workspace_id |    id    \n--------------+----------\n ws_1         | task_abc\n ws_2         |        7\n(2 rows)\n",
			"task_id,workspace_id\ntask_abc,ws_1\n7,ws_2",
		}},
	} {
		for _, input := range group.inputs {
			if got, err := readIDList(group.kinds, input); err != nil || got != group.want {
				t.Errorf("%q: got %s, %v; want %s", input, got, err, group.want)
			}
		}
	}
}

func TestALineThatIsNoIDIsNamed(t *testing.T) {
	for _, bad := range []struct{ kinds, input, want string }{
		{"report", "rpt_1\r\n\r\nrpt_2 rpt_3", "line 3: \"rpt_2 rpt_3\" cannot be a report id: it holds a space"},
		{"report", "Waiting reports\n\nrpt_1", "line 1"},
		{"report", "rpt_1\nreport_id\nrpt_2", "line 2: \"report_id\" is a column's name"},
		{"report", "rpt_1\n-----\nrpt_2", "line 1: \"rpt_1\" may be a header"},
		{"report", "rpt_1,done", "line 1: \"rpt_1,done\" has 2 values"},
		{"report", "note,report_id\na,b,rpt_1", "line 2: \"a,b,rpt_1\" has 3 values"},
		{"report", "note,report_id\na,", "line 2: the report id is empty"},
		{"report", "rpt_1\n\"rpt_2", "line 2: \"\\\"rpt_2\" has a stray quote"},
		{"report", "NULL\n#N/A\n\\N\n-", "line 4"},
		{"report", "['rpt_1']", "line 1"},
		{"report", "r\x00p\x00t\x00", "UTF-16"},
		{"report", "rpt_\xe9", "cannot be printed"},
		{"report", "rpt_1\n" + strings.Repeat("x", 5000), "line 2 is over 4096 bytes"},
		{"report", strings.Repeat("\n", mostIDLines+1), "over 1000000 lines"},
		{"task", "1.23457E+11", "rounded"},
		{"task", "workspace_id\nws_1", "want task_id"},
		{"task", "workspace_id,task_id\nws_2,task_1", "want task_id"},
		{"workspace task", "ws_1,task_1\nws_1,", "line 2: \"ws_1,\" has 1 value"},
		{"workspace task", "task,workspace\ntask_1,ws_1", "want workspace_id and task_id"},
	} {
		if _, err := readIDList(bad.kinds, bad.input); err == nil || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("%.40q: got %v, want %s", bad.input, err, bad.want)
		}
	}
}
