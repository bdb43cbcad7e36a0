package main

import (
	"context"
	"errors"
)

func mappingCommand(context.Context, []string) error { return errors.ErrUnsupported }
