import assert from "node:assert/strict";
import { describe, it } from "node:test";

import { Rota } from "../src/rota.js";

describe("a rota", () => {
  it("takes shifts that only touch", () => {
    const rota = new Rota();
    assert.ok(rota.add({ start: 12, end: 17 }));
    assert.ok(rota.add({ start: 9, end: 12 }));
    assert.ok(rota.add({ start: 17, end: 18 }));
    assert.equal(rota.hours(), 9);
  });

  it("refuses shifts that overlap", () => {
    const rota = new Rota();
    rota.add({ start: 9, end: 12 });
    assert.equal(rota.add({ start: 11, end: 14 }), false);
  });
});
