package report

import (
	"strings"

	"ainarres/substrate"
	"ainarres/substrate/api"
)

const (
	gap = "  "
	// narrowest is the least that a column is squeezed to.
	narrowest = 16
	// widest is the most that a column is padded to, so one long title does not push every row aside.
	widest = 72
)

// terminal lays a view out as plain text. It fits it to the printer's width if
// there is one, so nothing is cut or wrapped in a pipe.
type terminal struct {
	*api.Printer
	indent  string
	started bool
}

// room is the width left beside the indent and used cells, or 0 for no limit.
func (t *terminal) room(used int) int {
	if t.Width == 0 {
		return 0
	}
	return max(1, t.Width-len(t.indent)-used)
}

// line writes cells side by side, cut where the terminal ends.
func (t *terminal) line(cells ...cell) {
	var line api.Painted
	room := t.room(0)
	for _, c := range cells {
		whole := api.OneLine(c.text)
		text := cut(whole, room)
		line += t.Paint(c.style, text)
		if room -= measure(text); t.Width > 0 && (room <= 0 || text != whole) {
			break
		}
	}
	t.Line("%s", api.Painted(strings.TrimRight(t.indent+string(line), " ")))
	t.started = true
}

// hang writes wrapped text after a lead, in at most limit lines if that is not 0.
func (t *terminal) hang(lead, body cell, limit int) {
	for _, text := range wrap(api.OneLine(body.text), t.room(measure(lead.text)), limit) {
		t.line(lead, cell{text, body.style})
		lead = plain(spaces(measure(lead.text)))
	}
}

// block writes text that has lines of its own, and cuts none of it.
func (t *terminal) block(indent, text string) {
	for line := range strings.Lines(strings.TrimRight(api.Clean(text), "\n")) {
		t.Block(t.indent+indent, strings.Join(wrap(strings.TrimSuffix(line, "\n"), t.room(len(indent)), 0), "\n"))
		if line == "\n" {
			t.Line("")
		}
	}
}

func (t *terminal) title(style api.Style, text string) { t.say(api.Bold+";"+style, text) }

func (t *terminal) heading(text string) {
	if t.indent = ""; t.started {
		t.Line("")
	}
	t.line(cell{text, api.Bold})
	t.indent = gap
}

func (t *terminal) say(style api.Style, text string) { t.hang(cell{}, cell{text, style}, 0) }

func (t *terminal) hint(text, command string) {
	if room := t.room(0); room == 0 || measure(text+" "+command) <= room {
		t.line(dim(text+" "), cell{command, api.Cyan})
		return
	}
	t.say(api.Dim, text)
	t.command(command)
}

// command is never cut or wrapped, so that it can be copied.
func (t *terminal) command(command string) {
	t.Line("%s%s", t.indent+gap, t.Paint(api.Cyan, command))
}

func (t *terminal) table(tb *table) {
	if tb.dropEmptyColumns(); len(tb.columns) == 0 {
		return
	}
	rows := tb.rows
	if !tb.obvious {
		rows = append([][]cell{tb.header()}, rows...)
	}
	widths := make([]int, len(tb.columns))
	for _, row := range rows {
		for i := range row {
			row[i].text = api.OneLine(row[i].text)
			widths[i] = max(widths[i], measure(row[i].text))
		}
	}
	t.squeeze(tb.columns, widths)
	for _, row := range rows {
		t.row(tb.columns, widths, row)
	}
}

// squeeze narrows the widest columns that can give way until the table fits.
func (t *terminal) squeeze(columns []column, widths []int) {
	total := len(gap) * (len(widths) - 1)
	for i := range widths {
		if columns[i].layout >= brief && i < len(widths)-1 {
			widths[i] = min(widths[i], widest)
		}
		if t.Width > 0 {
			widths[i] = min(widths[i], t.Width)
		}
		total += widths[i]
	}
	for ; t.Width > 0 && total > t.room(0); total-- {
		giving := -1
		for i, c := range columns {
			if c.layout >= brief && widths[i] > narrowest && (giving < 0 || widths[i] > widths[giving]) {
				giving = i
			}
		}
		if giving < 0 {
			return
		}
		widths[giving]--
	}
}

func (t *terminal) row(columns []column, widths []int, row []cell) {
	var cells []cell
	var rest []string
	used, last := 0, len(row)-1
	for i, c := range row {
		switch {
		case t.Width == 0:
		case columns[i].layout == brief:
			c.text = cut(c.text, widths[i])
		case columns[i].layout == prose:
			lines := wrap(c.text, min(widths[i], t.room(used)), 0)
			c.text, rest = lines[0], lines[1:]
		}
		pad := plain(spaces(widths[i] - measure(c.text)))
		if columns[i].layout == figure {
			cells, pad = append(cells, pad), cell{}
		}
		if cells = append(cells, c); i < last {
			cells, used = append(cells, pad, plain(gap)), used+widths[i]+len(gap)
		}
	}
	t.line(cells...)
	for _, text := range rest {
		t.line(plain(spaces(used)), cell{text, row[last].style})
	}
}

func (t *terminal) notices(notices []substrate.Notice) {
	for _, n := range notices {
		t.notice(n, 0)
	}
}

// notice writes at most limit lines of text, if that is not 0, and then the fix.
func (t *terminal) notice(n substrate.Notice, limit int) {
	mark, text := noticeMark(n.Kind), plain(n.Text)
	if n.Kind == substrate.NoticeIntegratorHalted {
		text.style = api.Bold + ";" + api.Red
	}
	t.hang(mark, text, limit)
	if n.Fix != "" {
		t.command(n.Fix)
	}
}

// PrintNotice writes a notice, and under it the command that would help.
func PrintNotice(p *api.Printer, n substrate.Notice) { (&terminal{Printer: p}).notice(n, 0) }

func noticeMark(kind substrate.NoticeKind) cell {
	switch kind {
	case substrate.NoticeFinished, substrate.NoticeHeld, substrate.NoticeQueued, substrate.NoticePrerequisite, substrate.NoticeQuota:
		return dim("- ")
	case substrate.NoticeIntegratorHalted, substrate.NoticeBackendDown, substrate.NoticeCheckFailing, substrate.NoticeSupervisor:
		return cell{"! ", api.Red}
	}
	return cell{"! ", api.Yellow}
}
