package main

import (
	"context"
	"errors"
)

func health(context.Context, []string) error { return errors.ErrUnsupported }
