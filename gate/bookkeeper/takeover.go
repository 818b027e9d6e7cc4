package bookkeeper

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/plangate/plangate/books"
)

// takeOver finishes the work of replicas that have died or stopped. Just after trouble
// it waits, as a living replica may then be silent too.
func (k *Keeper) takeOver(ctx context.Context) error {
	if !k.isCalm() {
		return nil
	}
	// These come first, as they tell of a replica that it has not died.
	err := k.takeBatches(ctx)
	if err != nil {
		return err
	}
	lost, err := k.books.GiveUpOn(ctx, k.Now().Add(-giveUpAfter))
	if err != nil {
		return err
	}
	for range lost {
		tell(k.hooks.ReplicaLost)
		// The store has counted requests that the books will never have.
		k.rebuild.isDue.Store(true)
	}
	return k.takeCalls(ctx)
}

// takeCalls adds the calls that are overdue in the store. They are deleted once the books have them.
func (k *Keeper) takeCalls(ctx context.Context) error {
	for k.Waiting() < MaxWaiting/10 {
		items, err := k.journal.board.Take(ctx, k.journal.namespace, callQueue, batchSize, workTimeout)
		if err != nil {
			return err
		}
		for _, item := range items {
			var entry books.Entry
			err = json.Unmarshal([]byte(item.Text), &entry)
			if err != nil || entry.Call == nil || entry.Validate() != nil {
				k.report(ctx, fmt.Errorf("the call %.64q in the store is damaged, or from a later version", item.ID))
				continue
			}
			k.writer.addCall(entry)
			k.Doubt(entry.Lines)
		}
		if len(items) < batchSize {
			break
		}
	}
	return nil
}

func (k *Keeper) takeBatches(ctx context.Context) error {
	for {
		items, err := k.journal.board.Take(ctx, k.journal.namespace, batchQueue, 1, workTimeout)
		if err != nil || len(items) == 0 {
			return err
		}
		var batch books.Batch
		err = json.Unmarshal([]byte(items[0].Text), &batch)
		if err != nil {
			return fmt.Errorf("a batch in the store is damaged, or from a later version: %w", err)
		}
		err = k.write(ctx, batch)
		if err != nil {
			return err
		}
		for i := range batch.Entries {
			k.Doubt(batch.Entries[i].Lines)
		}
		err = k.journal.board.Delete(ctx, k.journal.namespace, batchQueue, []string{items[0].ID})
		if err != nil {
			return err
		}
	}
}
