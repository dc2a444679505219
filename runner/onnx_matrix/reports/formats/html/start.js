// Brings the page to life. It comes last, after every function that it calls.

addCopyButtons();
startGrid();
watchAddress();
watchPrinting();
