package substrate

import (
	"errors"
	"fmt"
)

// Code names the result of a verb. Scripts branch on it.
type Code string

// The codes. Only CodeOK and CodeEmptySweep are successes.
const (
	CodeOK                Code = "ok"
	CodeEmptySweep        Code = "empty_sweep"
	CodeEmpty             Code = "empty"
	CodeAlreadyHolding    Code = "already_holding"
	CodeLeaseLost         Code = "lease_lost"
	CodeNotEligible       Code = "not_eligible"
	CodeNotFound          Code = "not_found"
	CodeIllegalTransition Code = "illegal_transition"
	CodeInvalid           Code = "invalid"
	CodeUnauthorized      Code = "unauthorized"
	CodeForbidden         Code = "forbidden"
	CodeTooLarge          Code = "too_large"
	CodeRateLimited       Code = "rate_limited"
	CodeWiped             Code = "wiped"
	// CodeFailed is a fault of the surroundings, such as a full disk.
	CodeFailed Code = "failed"
)

// Error is a refusal: a code, and a sentence with the cause and the next step.
type Error struct {
	Code   Code
	Reason string
}

func (e *Error) Error() string { return e.Reason }

// Refuse returns an *Error.
func Refuse(code Code, format string, args ...any) error {
	return &Error{Code: code, Reason: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the refusal inside err: CodeOK for nil, and
// CodeFailed for an error that is no refusal.
func CodeOf(err error) Code {
	if err == nil {
		return CodeOK
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return CodeFailed
}
