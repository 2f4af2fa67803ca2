package sqldb

import (
	"embed"
	"fmt"
	"io/fs"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// Migrations returns the script for each format version, the first at index 0.
// Each ends by recording its version.
func (d Dialect) Migrations() []string {
	// Neither call can fail: the pattern is the one that was embedded.
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql")
	scripts := make([]string, len(names))
	for i, name := range names {
		script, _ := migrationFiles.ReadFile(name)
		scripts[i] = fmt.Sprintf("%s\nUPDATE backstop_meta SET version = %d;\n", d.Macros.Replace(string(script)), i+1)
	}
	return scripts
}
