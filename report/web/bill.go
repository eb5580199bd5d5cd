package web

import "ainarres/substrate"

// bill is spend by family and role.
type bill struct {
	// Rows leaves out the built-in families, unless one booked spend.
	Rows   []billRow
	Sweeps substrate.Sweeps
	Total  *substrate.Usage
	// Unreported counts claims with no spend, and Unpriced is true if some spend
	// has no cost. Either makes Total a lower bound.
	Unreported int64
	Unpriced   bool
}

type billRow struct {
	substrate.Record
	// Share is the row's weighted tokens against the largest row's.
	Share percent
}

func newBill(records []substrate.Record, sweeps substrate.Sweeps) bill {
	b := bill{Sweeps: sweeps, Total: sweeps.Spend, Unpriced: sweeps.Spend != nil && sweeps.Spend.USD == nil}
	var largest float64
	for _, r := range records {
		if r.Spend == nil && substrate.BuiltinFamily(r.Family) {
			continue
		}
		b.Rows, b.Total, b.Unreported = append(b.Rows, billRow{Record: r}), b.Total.Plus(r.Spend), b.Unreported+r.Claims-r.Booked
		if r.Spend != nil {
			largest, b.Unpriced = max(largest, r.Spend.Weighted()), b.Unpriced || r.Spend.USD == nil
		}
	}
	for i, row := range b.Rows {
		if row.Spend != nil {
			b.Rows[i].Share = share(row.Spend.Weighted(), largest)
		}
	}
	return b
}

// Partial reports whether more was spent than Total says.
func (b bill) Partial() bool { return b.Unreported > 0 || b.Unpriced }
