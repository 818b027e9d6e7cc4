package bookkeeper

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/plangate/plangate/books"
)

// takeOver finishes the work of replicas that have died or stopped. Just after trouble
// it waits, as a living replica may then be silent too.
func (k *Keeper) takeOver(ctx context.Context) error {
	if !k.hasLongBeenHealthy() {
		return nil
	}
	// These come first, as they tell of a replica that it has not died.
	err := k.takeBatches(ctx)
	if err != nil {
		return err
	}
	err = k.giveUpOnSilentReplicas(ctx)
	if err != nil {
		return err
	}
	return k.takeCalls(ctx)
}

func (k *Keeper) giveUpOnSilentReplicas(ctx context.Context) error {
	isCutOff, err := k.anyIsCutOff(ctx)
	if err != nil || isCutOff {
		return err
	}
	lost, err := k.books.GiveUpOn(ctx, k.Now().Add(-giveUpAfter))
	for range lost {
		tell(k.hooks.ReplicaLost)
		// The store has counted requests that the books will never have.
		k.rebuild.isDue.Store(true)
	}
	return err
}

// cutOffNote is on the board while some replica lives, and has usage that it cannot write.
const cutOffNote = "cut-off-from-books"

// tellIfCutOff keeps the other replicas from taking this one for dead, and its usage out of the store.
func (k *Keeper) tellIfCutOff(ctx context.Context) error {
	if k.Waiting() == 0 || k.sinceWritten() < healthyWithin/2 {
		return nil
	}
	return k.queue.board.SetNote(ctx, k.queue.namespace, cutOffNote, k.name, giveUpAfter)
}

func (k *Keeper) anyIsCutOff(ctx context.Context) (bool, error) {
	name, err := k.queue.board.Note(ctx, k.queue.namespace, cutOffNote)
	return name != "", err
}

// writtenUntil is the time up to which the books have the usage of all living replicas. It is zero if that is not known.
func (k *Keeper) writtenUntil(ctx context.Context) (time.Time, error) {
	isCutOff, err := k.anyIsCutOff(ctx)
	if err != nil || isCutOff {
		return time.Time{}, err
	}
	return k.books.WrittenUntil(ctx)
}

// takeCalls adds the calls that are overdue in the store. They are deleted once the books have them.
func (k *Keeper) takeCalls(ctx context.Context) error {
	for k.Waiting() < MaxWaiting/10 {
		items, err := k.queue.board.Take(ctx, k.queue.namespace, callQueue, itemsPerTrip, workTimeout)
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
		if len(items) < itemsPerTrip {
			break
		}
	}
	return nil
}

func (k *Keeper) takeBatches(ctx context.Context) error {
	for {
		items, err := k.queue.board.Take(ctx, k.queue.namespace, batchQueue, 1, workTimeout)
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
		err = k.queue.board.Delete(ctx, k.queue.namespace, batchQueue, []string{items[0].ID})
		if err != nil {
			return err
		}
	}
}
