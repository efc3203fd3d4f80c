remit_puppets::puppet!(read, verdict, delegate, merge);
