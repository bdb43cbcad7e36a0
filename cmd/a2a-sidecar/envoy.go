package main

import (
	"context"
	"errors"
)

func envoyConfig(context.Context, []string) error { return errors.ErrUnsupported }
