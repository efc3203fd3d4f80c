remit_puppets::puppet!(read, eval, verdict, talk);
