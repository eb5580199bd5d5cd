package report

import (
	"slices"

	"ainarres/substrate"
	"ainarres/substrate/api"
)

// page is where a view is laid out: a terminal or a Markdown file. Each makes
// the text that it is given safe in its own way.
type page interface {
	title(style api.Style, text string)
	heading(text string)
	say(style api.Style, text string)
	// hint is an aside that ends in a command.
	hint(text, command string)
	table(*table)
	notices([]substrate.Notice)
}

// section writes a table under a heading, or nothing if it has no rows.
func section(p page, heading string, t *table) {
	if len(t.rows) > 0 {
		p.heading(heading)
		p.table(t)
	}
}

// layout says how a column is aligned, and what gives way on a narrow terminal.
type layout int

const (
	// label keeps its width.
	label layout = iota
	// figure keeps its width and is aligned to the right.
	figure
	// brief is cut to fit.
	brief
	// prose is a last column that is wrapped to fit.
	prose
)

type column struct {
	name   string
	layout layout
}

type cell struct {
	text  string
	style api.Style
}

func plain(text string) cell { return cell{text: text} }
func dim(text string) cell   { return cell{text, api.Dim} }

type table struct {
	columns []column
	rows    [][]cell
	// obvious columns need no header on a terminal.
	obvious bool
}

func newTable(columns ...column) *table { return &table{columns: columns} }

// newList is a table whose columns explain themselves.
func newList(columns ...column) *table { return &table{columns: columns, obvious: true} }

func (t *table) add(row ...cell) { t.rows = append(t.rows, row) }

// dropEmptyColumns leaves no columns at all in a table with no rows.
func (t *table) dropEmptyColumns() {
	for i := len(t.columns) - 1; i >= 0; i-- {
		if !slices.ContainsFunc(t.rows, func(row []cell) bool { return row[i].text != "" }) {
			t.columns = slices.Delete(t.columns, i, i+1)
			for r, row := range t.rows {
				t.rows[r] = slices.Delete(row, i, i+1)
			}
		}
	}
}

func (t *table) header() []cell {
	header := make([]cell, len(t.columns))
	for i, c := range t.columns {
		header[i] = dim(c.name)
	}
	return header
}
