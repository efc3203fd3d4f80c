// Sorts a report's table in Chromium by clicking its headings, and prints what a person would see.
//
// Usage: sort_table.mjs REPORT.html

import { launch } from "./chromium.mjs";

const browser = await launch();
const page = await browser.newPage();
await page.goto(`file://${process.argv[2]}`);

const fromTheTop = () =>
  page.locator(".items tbody th").evaluateAll((cells) =>
    cells
      .toSorted((one, other) => one.getBoundingClientRect().top - other.getBoundingClientRect().top)
      .map((cell) => cell.textContent)
      .join(" "),
  );
const orders = [await fromTheTop()];
for (const heading of ["staff", "staff", "item"]) {
  await page.locator(".items thead label:visible", { hasText: heading }).click();
  orders.push(await fromTheTop());
}
const row = page.locator(".items tbody tr", { hasText: "Cask" });
await row.locator("summary").click();
console.log(JSON.stringify({ orders, opened: await row.innerText() }));
await browser.close();
