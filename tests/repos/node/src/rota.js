export function overlaps(a, b) {
  return a.start < b.end && b.start < a.end;
}

export class Rota {
  shifts = [];

  add(shift) {
    if (this.shifts.some((other) => overlaps(other, shift))) {
      return false;
    }
    this.shifts.push(shift);
    return true;
  }

  hours() {
    return this.shifts.reduce((sum, shift) => sum + shift.end - shift.start, 0);
  }
}
